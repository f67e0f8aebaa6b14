"""Tables for the tests of additive models."""

import numpy as np
import pandas as pd


def shops(n=3000, seed=0, *, pair=1.0):
    """A curve, a category with blanks, a pair, and two columns that tell nothing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.uniform(0, 3, n),
            "age": rng.normal(size=n),
            "town": rng.choice(list("abcdef"), n),
            "junk": rng.normal(size=n),
            "colour": rng.choice(["red", "green", "blue"], n),
        }
    )
    towns = frame["town"].map(dict(zip("abcdef", [-1, -0.5, 0, 0, 0.5, 1], strict=True)))
    truth = np.sin(2 * frame["size"]) + towns + pair * frame["age"] * (frame["town"] < "d")
    frame.loc[rng.random(n) < 0.05, "junk"] = np.nan
    frame.loc[rng.random(n) < 0.05, "colour"] = None
    return frame, truth.to_numpy() + rng.normal(scale=0.3, size=n), truth.to_numpy()


def panel(seed=0, groups=25):
    """Unbalanced groups, each with its own intercept and slope."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), rng.integers(3, 12, groups))
    x, own = rng.normal(size=len(g)), rng.multivariate_normal([0, 0], [[2, 0.5], [0.5, 1]], groups)
    y = 1 + 2 * x + own[g, 0] + own[g, 1] * x + rng.normal(size=len(g))
    return pd.DataFrame({"y": y, "x": x, "g": g + 100, "k": rng.choice(list("uvw"), len(g))})


def dense(blocks):
    return np.column_stack([b if isinstance(b, np.ndarray) else b.toarray() for b in blocks])
