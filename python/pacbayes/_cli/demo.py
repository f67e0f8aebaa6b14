"""`pacbayes demo`: fit, select and certify, on the diabetes study of Efron et al. (2004)."""

from argparse import Namespace

import polars as pl
from sklearn.datasets import load_diabetes

from pacbayes._base.description import Description, Section
from pacbayes._cli import files, results
from pacbayes._design.table_design import TableDesign
from pacbayes._estimators.certified_regressor import CertifiedRegressor
from pacbayes._fit.posterior import Options
from pacbayes._fit.sections import Context
from pacbayes._saving import fitting
from pacbayes._saving.table_model import RowCounts, TableModel
from pacbayes._tables.table import read_table

_TITLE = "Diabetes, one year on"
_ABOUT = (
    "Ten measurements of 442 patients, and how far their disease had progressed a year later "
    "(Efron, Hastie, Johnstone and Tibshirani, 2004)."
)
_NEXT = "For your own files: pacbayes fit FILE --target COLUMN, and likewise select and certify."
# The score has no known range, so the bound is on the share of misses, which needs none.
_TOLERANCE = 100


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    study = load_diabetes(scaled=False)
    frame = pl.DataFrame(study.data, study.feature_names).with_columns(progression=study.target)
    table = read_table(frame, "progression")
    statistics = table.statistics()
    design, counts = TableDesign(table.encoding), RowCounts.of(table)
    certifier = CertifiedRegressor(loss="tolerance", tolerance=_TOLERANCE, random_state=0)
    models = {
        "fit": fitting.regression(design, statistics, counts, Options()),
        "select": fitting.average(design, statistics, counts, {"n_best": 5}),
        "certify": TableModel(certifier.fit(table), design, counts, statistics),
    }
    context = Context(arguments.level, brief=False)
    found = {name: model._description(context) for name, model in models.items()}
    certificate = found["certify"].verdict
    assert certificate is not None
    description = Description(
        _TITLE,
        [*found["fit"].sections, found["select"].sections[0], certificate],
        lambda: {name: each.values() for name, each in found.items()},
        Section("Data", lead=_ABOUT, notes=[_NEXT]),
    )
    results.publish(description, models["certify"], arguments)
