"""Rebuild the demo corpus from Debian's Asterisk prompts, with model-labelled alignments.

usage: segment script local/make_demo.py CORPUS_DIRECTORY

Needs ffmpeg, opusenc, the Debian packages asterisk-core-sounds-en and asterisk-core-sounds-en-g722,
and pocketsphinx from PyPI. A prompt is skipped if it is not speech, if its transcript has an
out-of-vocabulary word, or if the aligner cannot fit the transcript to it.
"""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import soundfile
from pocketsphinx import AlignmentEntry, Decoder

from segment import SAMPLE_RATE
from segment.core.intervals import SILENCE, Intervals
from segment.io.alignments import write_alignment
from segment.io.tables import write_table

PROMPT_DIRECTORY = Path("/usr/share/asterisk/sounds/en_US_f_Allison")
TRANSCRIPTS_PATH = Path("/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz")
BITRATE_KBPS = 24
TRANSCRIPT_INTERVAL = 4  # every fourth prompt makes five minutes
DIGIT_WORDS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
SYMBOL_WORDS = {"*": "star", "#": "pound"} | {str(n): word for n, word in enumerate(DIGIT_WORDS)}
SPELLING_CORRECTIONS = {
    "fourtieth": "fortieth",
    "represenatives": "representatives",
    "witheld": "withheld",
}
OOV_PRONUNCIATIONS = {
    "digium": "D IH JH IY AH M",
    "lowercase": "L OW ER K EY S",
    "pbx": "P IY B IY EH K S",
    "prepend": "P R IY P EH N D",
    "prepending": "P R IY P EH N D IH NG",
    "rerecord": "R IY R IH K AO R D",
    "semicolon": "S EH M IY K OW L AH N",
    "touchtone": "T AH CH T OW N",
    "undelete": "AH N D IH L IY T",
    "undeleted": "AH N D IH L IY T IH D",
    "unmute": "AH N M Y UW T",
    "unmuted": "AH N M Y UW T IH D",
    "uppercase": "AH P ER K EY S",
    "waldo's": "W AA L D OW Z",
}

Row = tuple[str, float, float, str]


def tokenize_transcript(transcript: str) -> list[str]:
    """Return the spoken words of `transcript`, without bracketed remarks.

    The list is empty if there is a number of several digits, whose reading is unknown.
    """
    transcript = re.sub(r"[\[(<].*?[\])>]", " ", transcript)
    if re.search(r"\d\d", transcript):
        return []
    tokens = re.findall(r"[a-z]+(?:'[a-z]+)?|[\d*#]", transcript.lower())
    return [(SYMBOL_WORDS | SPELLING_CORRECTIONS).get(token, token) for token in tokens]


def transcode_to_opus(g722_path: Path, opus_path: Path) -> None:
    """Decode `g722_path` and encode it as `opus_path`."""
    decode_argv = ["ffmpeg", "-loglevel", "error", "-f", "g722", "-i", str(g722_path)]
    decode_argv += ["-f", "s16le", "-"]
    samples = subprocess.run(decode_argv, check=True, capture_output=True).stdout
    encode_argv = ["opusenc", "--quiet", "--raw", f"--raw-rate={SAMPLE_RATE}", "--raw-chan=1"]
    encode_argv += [f"--bitrate={BITRATE_KBPS}", "--padding=0", "--serial=1", "-", str(opus_path)]
    subprocess.run(encode_argv, input=samples, check=True)


def align_transcript(decoder: Decoder, path: Path, words: list[str]) -> tuple[list[Row], list[Row]]:
    """Force-align `words` to the encoded audio in `path`, and return the phone and the word rows.

    The first decoding pass aligns the words, and the second their phones.
    """
    samples = soundfile.read(path, dtype="int16")[0].tobytes()

    def decode_samples() -> None:
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()

    def make_row(entry: AlignmentEntry, label: str) -> Row:
        return path.stem, entry.start / 100, (entry.start + entry.duration) / 100, label

    decoder.set_align_text(" ".join(words))
    decode_samples()
    decoder.set_alignment()
    decode_samples()
    phone_rows, word_rows = [], []
    for word in decoder.get_alignment():
        if word.name[0] in "<[":
            phone_rows.append(make_row(word, SILENCE))
        else:
            word_rows.append(make_row(word, word.name.partition("(")[0]))
            phone_rows += [make_row(phone, phone.name.lower()) for phone in word]
    if [label for *_, label in word_rows] != words:
        raise RuntimeError("the alignment ends before the transcript")
    return phone_rows, word_rows


def main(corpus_directory: Path) -> None:
    """Write audio/, gold.phn, gold.wrd and vad.txt in `corpus_directory`, and text beside it."""
    audio_directory = corpus_directory / "audio" / "allison"
    audio_directory.mkdir(parents=True)
    decoder = Decoder(samprate=SAMPLE_RATE, bestpath=False, loglevel="FATAL")
    for word, pronunciation in OOV_PRONUNCIATIONS.items():
        decoder.add_word(word, pronunciation)
    phone_rows: list[Row] = []
    word_rows: list[Row] = []
    texts: dict[str, str] = {}
    lines = gzip.decompress(TRANSCRIPTS_PATH.read_bytes()).decode().splitlines()
    transcripts = dict(line.split(": ", 1) for line in lines if re.match(r"[\w/-]+: ", line))
    for name, transcript in sorted(transcripts.items()):
        g722_path = PROMPT_DIRECTORY / f"{name}.g722"
        opus_path = audio_directory / f"{name.replace('/', '_')}.opus"
        words = tokenize_transcript(transcript)
        if not (g722_path.exists() and words and all(map(decoder.lookup_word, words))):
            print(f"skipped {name}: {transcript[:70]}")
            continue
        transcode_to_opus(g722_path, opus_path)
        try:
            prompt_phone_rows, prompt_word_rows = align_transcript(decoder, opus_path, words)
        except RuntimeError as error:
            print(f"skipped {name}: {error}")
            opus_path.unlink()
            continue
        phone_rows += prompt_phone_rows
        word_rows += prompt_word_rows
        texts[opus_path.stem] = " ".join(words)
    write_alignment(corpus_directory / "gold.phn", Intervals.from_rows(phone_rows))
    write_alignment(corpus_directory / "gold.wrd", word_tier := Intervals.from_rows(word_rows))
    vad_segments = word_tier.sort_rows().merge_overlaps()
    write_table(corpus_directory / "vad.txt", [row[:3] for row in vad_segments.to_rows()])
    write_table(corpus_directory.with_name("text"), sorted(texts.items())[::TRANSCRIPT_INTERVAL])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
