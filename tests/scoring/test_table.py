from segment.scoring.metrics import METRICS
from segment.scoring.summary import SCORE_KEYS
from segment.scoring.table import format_score_table


def test_every_described_metric_is_a_score_key():
    # Only a system that spells has these two; tests/spelling reads them from its scores.json.
    assert set(METRICS) - set(SCORE_KEYS) == {"letter_error_rate", "held_out_letter_error_rate"}


def test_format_score_table_keeps_column_titles_and_order():
    header = format_score_table({"a": dict.fromkeys(SCORE_KEYS, 0.0)}).splitlines()[0]
    assert header == (
        "System  NED  Cover  Bound F  Token F  Type F  Group F  Word F  Word token F  Phone F"
        "  R-value  Purity  ARI  PNMI  Bit/s  Classes  Fragments"
    )


def test_format_score_table_omits_metrics_that_no_system_has():
    undefined = dict.fromkeys(SCORE_KEYS)
    actual = format_score_table(
        {"a": undefined | {"ned": 0.5, "classes": 7}, "b": undefined | {"classes": 12}}
    )
    assert actual == "System   NED  Classes\na       50.0        7\nb          -       12\n"
