"""Draw docs/transcript-gain.png from the table of minutes in docs/transcripts.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
MINUTES = (0, 1, 5, 15, 60)
PANEL_TITLES = ("Token F", "Letter error rate")


def main() -> None:
    """Plot each row such as ``| Mboshi: token F | 21.4 | 30.1 | ...`` in the panel of its metric."""
    page = (DOCS_DIRECTORY / "transcripts.md").read_text("utf-8")
    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, title in zip(figure.subplots(1, 2), PANEL_TITLES, strict=True):
        for corpus, cells in re.findall(rf"(?im)^\| (\w+): {title} \|(.*)\|$", page):
            values = [float(cell.strip() or "nan") for cell in cells.split("|")]
            axes.plot(range(len(MINUTES)), values, "o-", label=corpus)
        axes.set_xticks(range(len(MINUTES)), map(str, MINUTES))
        axes.set(title=f"{title} (%)", xlabel="Minutes of transcribed speech", ylim=(0, None))
        axes.grid(alpha=0.3)
    figure.axes[1].legend()
    figure.savefig(DOCS_DIRECTORY / "transcript-gain.png", dpi=110)


if __name__ == "__main__":
    main()
