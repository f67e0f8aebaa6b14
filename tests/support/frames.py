"""A frame with a column of each type, and its features made the slow, obvious way."""

import numpy as np
import pandas as pd


def mixed(n=400, seed=0, *, blanks=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(100, 20, n),
            "town": rng.choice(["Ely", "Ayr", "Rye"], n),
            "floor": pd.Categorical(rng.choice([2, 10, 7], n), categories=[2, 5, 7, 10]),
            "lift": rng.random(n) < 0.5,
            "sold": np.datetime64("2024-01-01", "us") + rng.integers(900, size=n).astype("m8[D]"),
        }
    )
    y = X["size"] / 10 + 3 * (X["town"] == "Rye") + 2 * (X["floor"] == 7) + rng.normal(size=n)
    if blanks:
        for name in ("size", "town", "sold"):
            X[name] = X[name].mask(rng.random(n) < 0.15)
    return X, y.to_numpy()


def one_hot(X, like=None, weights=None):
    """With the levels, the indicators and the means of the rows of `like`."""
    like, features = X if like is None else like, {}
    for name in X:
        if name in ("town", "floor"):
            for level in sorted(map(str, like[name].dropna().unique())):
                features[f"{name}={level}"] = X[name].astype(str) == level
        else:
            known = _numbers(like[name])
            mean = np.average(
                known.fillna(0), weights=known.notna() * (1 if weights is None else weights)
            )
            features[name] = _numbers(X[name]).fillna(mean)
        if like[name].isna().any():
            features[f"{name} (blank)"] = X[name].isna()
    return pd.DataFrame(features).astype(float)


def _numbers(cells):
    if cells.dtype.kind == "M":
        return (cells - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return cells.astype(float)
