from segment.core.intervals import Intervals
from segment.decisions.editor import ReviewSession
from segment.decisions.records import Recording, RecordingLookup
from segment.decisions.review import Clustering, label_by_number
from segment.decisions.store import DecisionStore


def open_session(path, rows, duration=100, method=""):
    """Return a session on tokens of (recording, start, end, class number)."""
    tokens = Intervals.from_rows((*row[:3], str(row[3])) for row in rows)
    tokens = label_by_number(tokens).sort_rows()
    lookup = RecordingLookup([Recording(name, duration) for name in tokens.recording_names])
    return ReviewSession(DecisionStore(path), Clustering(tokens, lookup, method=method))


def list_tokens(session):
    """Return (recording, start, end, name or else number) for each token that is not rejected."""
    review = session.get_review()
    names = {str(number): entry.name for number, entry in review.entries.items()}
    return [(*row[:3], names.get(row[3]) or int(row[3])) for row in review.kept_tokens.to_rows()]
