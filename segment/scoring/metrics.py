"""Titles and meanings of the metrics that tables show. This module imports no NumPy."""

from typing import NamedTuple


class Metric(NamedTuple):
    """Description of one key of scores.json."""

    key: str
    short_title: str  # for the columns of exp/scores.txt
    title: str
    meaning: str
    lower_is_better: bool | None = False  # None for a statistic with no better direction


# fmt: off
METRICS = {metric.key: metric for metric in (
    Metric("classes", "Classes", "Classes",
           "Clusters of tokens that the system labels as the same unit or word.", None),
    Metric("fragments", "Fragments", "Tokens",
           "Segments of speech that were assigned to a class.", None),
    Metric("mean_length", "Length", "Mean length (s)",
           "The average duration of a token.", None),
    Metric("bitrate", "Bit/s", "Bit/s",
           "The information in the sequence of classes, per second of speech.", None),
    Metric("ned", "NED", "NED",
           "Normalised edit distance between the gold phones of two tokens of a class; lower is better.", True),
    Metric("coverage", "Cover", "Coverage",
           "Gold phones that lie in at least one token."),
    Metric("grouping_fscore", "Group F", "Grouping F",
           "Tokens whose class contains another token with the same gold phones."),
    Metric("token_fscore", "Token F", "Token F",
           "Tokens that contain exactly the phones of one gold word."),
    Metric("type_fscore", "Type F", "Type F",
           "As Token F, with each distinct word counted once."),
    Metric("boundary_fscore", "Bound F", "Boundary F",
           "Token boundaries that match a gold word boundary after snapping to phone boundaries."),
    Metric("word_boundary_fscore", "Word F", "Word boundary F",
           "Boundaries within 20 ms of a gold word boundary."),
    Metric("word_token_fscore", "Word token F", "Word token F",
           "Tokens whose start and end are both within 50 ms of those of one gold word."),
    Metric("word_purity", "Word purity", "Word purity",
           "Speech that lies in the most frequent gold word of its class."),
    Metric("letter_error_rate", "LER", "Letter error rate",
           "Edits from the spellings to the gold words, per letter, without spaces or marks; lower is better.", True),
    Metric("held_out_letter_error_rate", "Est. LER", "Estimated letter error rate",
           "The same on transcripts that were held out of training, which needs no gold.", True),
    Metric("phone_boundary_fscore", "Phone F", "Phone boundary F",
           "Boundaries within 20 ms of a gold phone boundary."),
    Metric("phone_boundary_rvalue", "R-value", "R-value",
           "As Phone boundary F, with a penalty for over-segmentation."),
    Metric("purity", "Purity", "Purity",
           "Speech that lies in the most frequent gold phone of its class."),
    Metric("pnmi", "PNMI", "PNMI",
           "Phone-normalised mutual information: the fraction of the gold phones' entropy that the classes explain."),
    Metric("nmi", "NMI", "NMI",
           "Normalised mutual information of classes and phones; many classes lower it."),
    Metric("ari", "ARI", "ARI",
           "Adjusted Rand index: agreement on which pairs of frames have the same label; 0 is chance."),
)}
# fmt: on
