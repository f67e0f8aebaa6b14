"""`pacbayes demo`: curves and a certificate for a messy table, and then a real study."""

import itertools
import shlex
import shutil
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import load_diabetes

from pacbayes._base.description import Description, Section
from pacbayes._cli import console, files, results
from pacbayes._design.table_design import TableDesign
from pacbayes._estimators.additive import AdditiveRegressor
from pacbayes._estimators.certified_regressor import CertifiedRegressor
from pacbayes._fit.posterior import Options
from pacbayes._fit.sections import Context
from pacbayes._saving import fitting
from pacbayes._saving.table_model import RowCounts, TableModel
from pacbayes._tables.table import read_table

_FLATS = 3000
_FORMULA = "log(price) ~ s(size) + s(age) + town"
_POINTS: dict[str, Any] = {"size": [40, 80, 160], "age": [0, 25, 50, 75, None], "town": None}
_STUDY = (
    "Ten measurements of 442 patients, and how far their diabetes had progressed a year later "
    "(Efron, Hastie, Johnstone and Tibshirani, 2004). A linear model is fitted and certified."
)
# The study's score has no known range, so the bound is on the share of misses, which needs none.
_TOLERANCE = 100


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    flats = _flats()
    table = read_table(flats, "price", incomplete="keep")
    certified = CertifiedRegressor(
        estimator=AdditiveRegressor(_FORMULA), loss="relative", miss_rate=0.1, random_state=0
    ).fit(table)
    priced, study = (
        TableModel._of_estimator(certified, table.encoding, RowCounts.of(table)),
        _study(),
    )

    context = Context(arguments.level, brief=False)
    found = {name: model._description(context) for name, model in study.items()}
    found["flats"] = priced._description(context._replace(for_page=True))
    verdict, study_verdict = found["flats"].verdict, found["certify"].verdict
    assert verdict is not None
    assert study_verdict is not None
    about = f"{_FLATS:,} simulated flats, with categories and blanks."
    first_rows = Section("Data", flats.columns, flats.head(4).rows(), lead=about)
    printed = Description(
        "A table goes in",
        [
            _curves(certified.estimators_[-1], arguments.level),
            Section("And a certificate", lead=verdict.lead, notes=verdict.notes[-1:]),
            Section("On real data", lead=_STUDY, notes=[study_verdict.lead]),
        ],
        lambda: {name: each.values() for name, each in found.items()},
        first_rows,
    )
    of_study = [*found["fit"].sections, *found["select"].sections, study_verdict]
    page = found["flats"]._replace(
        title="The prices of flats, and a study of diabetes",
        data=first_rows,
        sections=[
            *found["flats"].sections,
            Section("A second example: diabetes", lead=_STUDY),
            *(
                each._replace(title=f"Diabetes: {each.title}", figure=None, panels=())
                for each in of_study
            ),
        ],
    )
    if arguments.report or arguments.json:
        results.publish(printed, study["certify"], arguments, page)
        return
    folder = _new_folder()
    try:
        flats.write_csv(folder / "flats.csv")
        arguments.report = str(folder / "report.html")
        results.publish(printed, study["certify"], arguments, page)
    except BaseException:
        shutil.rmtree(folder)
        raise
    path = shlex.quote(str(folder / "flats.csv"))
    console.say(f"now try: pacbayes fit {path} --target price")


def _flats() -> pl.DataFrame:
    """Whole numbers, so that the split, which hashes them, is the same on every processor."""
    rng = np.random.default_rng(0)
    size, age = rng.integers(20, 200, _FLATS), rng.integers(0, 100, _FLATS)
    town = rng.integers(0, 4, _FLATS)
    premium = np.cos(age / 16) / 5 + np.array([-0.3, 0.5, 0, 0.1])[town]
    price = 2000 * size * np.exp(premium + rng.normal(0, 0.1, _FLATS))
    return pl.DataFrame(
        {
            "size": size,
            "age": pl.Series(age).scatter(np.arange(2, _FLATS, 25), None),
            "town": np.array(["Ayr", "Bath", "Ely", "Rye"])[town],
            "price": price.round(-2).astype(int),
        }
    )


def _curves(model: AdditiveRegressor, level: float) -> Section:
    rows = []
    for column, points in _POINTS.items():
        effect = model.effect(column, at=points, level=level)
        changes = np.expm1([effect.estimate, effect.lower, effect.upper]).T
        for value, change in zip(points or effect.points[column], changes, strict=True):
            label = "blank" if value is None else str(value)
            rows.append([column, label, *(f"{share:+.0%}" for share in change)])
    header = ["column", "value", "price", f"{100 * level:g}% from", "to"]
    lead = "How each column changes the price, against a typical flat. The report draws them."
    notes = [f"The model is {_FORMULA}. These are estimates, which trust it."]
    return Section("Curves come out", header, rows, notes, lead=lead)


def _study() -> dict[str, TableModel]:
    study = load_diabetes(scaled=False)
    frame = pl.DataFrame(study.data, study.feature_names).with_columns(progression=study.target)
    table = read_table(frame, "progression")
    statistics = table.statistics()
    design, counts = TableDesign(table.encoding), RowCounts.of(table)
    certifier = CertifiedRegressor(loss="tolerance", tolerance=_TOLERANCE, random_state=0)
    return {
        "fit": fitting.regression(design, statistics, counts, Options()),
        "select": fitting.average(design, statistics, counts, {"n_best": 5}),
        "certify": TableModel(certifier.fit(table), design, counts, statistics),
    }


def _new_folder() -> Path:
    """One that did not exist: here or, if this folder is read-only, among the temporary files."""
    for number in itertools.count(1):
        folder = Path("pacbayes-demo" + (f"-{number}" if number > 1 else ""))
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        except OSError:
            break
        return folder
    return Path(tempfile.mkdtemp(prefix="pacbayes-demo-"))
