"""An alarm for a risk that rises. It assumes no independence."""

from typing import NamedTuple

from numpy.typing import ArrayLike

from pacbayes._core import tallies as core
from pacbayes.bounds._broadcast import as_numbers


class Watch(NamedTuple):
    """The alarm's bets after `seen` losses. Once it has rung, it takes no more."""

    wealth: tuple[float, ...] = (0.0,) * core.ALARM_STAKES
    seen: int = 0
    rang: bool = False

    def after(self, losses: ArrayLike, level: float, delta: float) -> "Watch":
        if self.rang:
            return self
        wealth, seen, rang = core.watch(self.wealth, self.seen, losses, level, delta)
        return Watch(tuple(wealth), seen, rang)


def alarm(losses: ArrayLike, level: float, delta: float = 0.05) -> int | None:
    """Return after how many losses the evidence says that their mean has exceeded `level`, or None.

    Assumes only that the losses are in [0, 1], and in their order of arrival. If each has a mean
    of at most `level` given those before it, the alarm ever rings with probability at most `delta`.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> bounds.alarm([0] * 100 + [0, 1] * 100, level=0.1)
    122
    """
    values = as_numbers("losses", losses)
    if values.ndim != 1:
        raise ValueError(f"losses must be a vector; got shape {values.shape}")
    level, delta = float(as_numbers("level", level)), float(as_numbers("delta", delta))
    watch = Watch().after(values, level, delta)
    return watch.seen if watch.rang else None
