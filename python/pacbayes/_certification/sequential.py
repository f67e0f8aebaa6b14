"""Scores each block of rows with the model of all rows before it, and then learns from it."""

import math
import operator
from itertools import accumulate

import numpy as np

from pacbayes._certification import search
from pacbayes._certification.predictor import mixture
from pacbayes._certification.study import Fit, Study

# A smaller first part tightens the bound, and adds poorer models to the average.
EDGES = tuple(np.geomspace(0.35, 1, 13).tolist())


def certify(study: Study) -> Fit:
    task = study.task
    earlier_rows = list(accumulate(study.blocks[:-1], operator.add, initial=study.aside))[1:]
    functions = [study.first_model.functions, *(study.learn(s).functions for s in earlier_rows)]
    snapshots = study.first_model._replace(functions=np.vstack(functions))
    sizes = np.array([block.n_samples for block in study.blocks], dtype=np.float64)
    predictor = mixture(snapshots, sizes, draws=task.predictor == "gibbs")

    if task.squared:
        bet = study.bet(None, task.own_delta)
        tally = study.scorer.squared_errors(snapshots, [bet])
        return Fit(predictor, study.product_certificate(tally, bet, task.own_delta, None))

    grid = search.paid_grid(study)
    misses: dict[float | None, float]
    misses = dict(zip(grid, study.scorer.misses(snapshots, grid).losses, strict=True))

    def certify_at(tolerance: float | None, delta: float) -> Fit:
        bet, count = study.bet(tolerance, delta), misses[tolerance]
        terms = {"log_product": count * math.log1p(-bet), "delta": delta, "bet": bet}
        return Fit(predictor, study.certificate("product", terms, count, tolerance))

    return search.settle(study, certify_at)
