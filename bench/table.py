"""The results of a run, as a table and as a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from timing import Side


@dataclass(frozen=True)
class Rival:
    """`target` is how many times as fast we mean to be. Below 1 it allows us to be slower."""

    name: str
    run: Side
    target: float | None = None
    drawn: bool = True  # Our own code and the machine's limit are no one's alternative.


@dataclass(frozen=True)
class Row:
    work: str
    rival: str
    ours: float
    theirs: float
    target: float | None
    drawn: bool

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target


def figures(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"


def duration(seconds: float) -> str:
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    size, unit = next((pair for pair in units if seconds >= pair[0]), units[-1])
    return f"{figures(seconds / size)}\N{NO-BREAK SPACE}{unit}"


def markdown(rows: Sequence[Row]) -> str:
    lines = ["| Work | Ours | Rival | Its time | Times as fast | Target |", "|---" * 6 + "|"]
    for before, row in zip([None, *rows], rows, strict=False):
        own = ["", ""] if before and before.work == row.work else [row.work, duration(row.ours)]
        target = "" if row.target is None else f"{row.target:.3g}" + ", **missed**" * row.missed
        cells = [*own, row.rival, duration(row.theirs), figures(row.ratio), target]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def draw(rows: Sequence[Row], path: Path) -> None:
    """Each work beside the fastest of its rivals."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    fastest: dict[str, Row] = {}
    for row in rows:
        if row.drawn and row.ratio < getattr(fastest.get(row.work), "ratio", float("inf")):
            fastest[row.work] = row
    figure = Figure(figsize=(8, 0.9 + 0.27 * len(fastest)), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.15)
    axes = figure.subplots()
    ratios = [row.ratio for row in fastest.values()]
    colours = ["#2a6fb0" if ratio >= 1 else "#c8553d" for ratio in ratios]
    axes.barh(list(fastest), [ratio - 1 for ratio in ratios], 0.7, left=1, color=colours)
    for place, row in enumerate(fastest.values()):
        label = f"  {figures(row.ratio)} × {row.rival}"
        axes.text(max(row.ratio, 1), place, label, va="center", size=9)
    ticks = [tick for tick in (0.5, 1, 2, 5, 10, 20, 50, 100, 1000) if tick < 2 * max(ratios)]
    axes.set(xscale="log", xlim=(min(0.9, 0.9 * min(ratios)), 25 * max(ratios)))
    axes.set(ylim=(len(fastest) - 0.4, -0.6), xlabel="Times as fast as the fastest rival timed")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.tick_params(which="minor", bottom=False, labelbottom=False)
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    with mpl.rc_context({"svg.hashsalt": "speed"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
