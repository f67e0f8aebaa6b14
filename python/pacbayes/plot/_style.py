"""What the plots share."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.axis import Axis

from pacbayes._base.display import printable

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F")
FIGURE_SIZE = (7.5, 4.8)
LONGEST_LABEL = 44


def style(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    return ax


def axes_or_new(ax: Axes | None) -> Axes:
    """The user's axes as they are, or styled ones in a new figure."""
    if ax is not None:
        return ax
    # pyplot picks a backend and keeps figures alive, so it loads only for those who want that.
    from matplotlib import pyplot

    return style(pyplot.subplots(figsize=FIGURE_SIZE, layout="constrained")[1])


def in_full(*axes: Axis) -> None:
    """Write ticks as 1,200,000 where they fit, since a factor in a corner is easily missed."""
    for axis in axes:
        low, high = axis.get_view_interval()
        if high - low >= 1e4 and max(-low, high) < 1e7:
            axis.set_major_formatter("{x:z,.0f}")


def plain_text(value: object) -> str:
    """A user's label as text: not typeset between dollars, nor hidden by a first underscore."""
    text = printable(str(value)).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def shortened(name: str, longest: int = LONGEST_LABEL) -> str:
    half = longest // 2
    return name if len(name) <= longest else f"{name[:half]}…{name[-half:]}"


def name_bars(ax: Axes, labels: Sequence[str], unit: str) -> None:
    """Label horizontal bars from the top down."""
    size = "medium" if len(labels) <= 20 else "small"
    ax.set_yticks(range(len(labels)), [plain_text(label) for label in labels], fontsize=size)
    ax.set(ylim=(max(len(labels), 1) - 0.4, -0.6), xlabel=textwrap.fill(unit, 36))
    ax.grid(False, axis="y")
