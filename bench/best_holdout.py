"""The rival of every certificate: the same learner, fitted on some rows and scored on the rest."""

import numpy as np

SHARES = (0.35, 0.5, 0.65, 0.8)


def best_holdout(results):
    """The rival's results at the share whose mean bound is least. It pays nothing for the choice.

    `results` is indexed by share, shuffle, and then (bound, test loss).
    """
    results = np.asarray(results)
    best = results[:, :, 0].mean(axis=1).argmin()
    return SHARES[best], results[best].mean(axis=0)


def luckiest_bound(results):
    """The mean bound if the share is chosen anew for each shuffle, which is no longer valid."""
    return np.asarray(results)[:, :, 0].min(axis=0).mean()
