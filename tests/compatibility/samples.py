"""One small object of each kind that can be saved or pickled, made through public names alone."""

import contextlib
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import pacbayes as pb
from support.commands import one_hot, run, written

FOLDER = Path(__file__).parent
FORMATS, RELEASES = FOLDER / "formats", FOLDER / "releases"
# The rows are kept in a file, since NumPy does not promise the same random numbers for ever.
ALL_COLUMNS = pd.read_csv(FOLDER / "rows.csv", dtype={"garden": str})
ROWS = ALL_COLUMNS[["size", "region", "age", "price"]]
SALES = ALL_COLUMNS[["size", "region", "age", "dear"]]
X, Y, LABELS = one_hot(ROWS, drop_first=True), ROWS.price, SALES.dear
WITH_BLANKS = ROWS.drop(columns="price").assign(age=ROWS.age.mask(ROWS.index % 9 == 1))
SCALED = ((X - X.mean()) / X.std()).to_numpy()
WIDE = np.sin(np.outer(np.arange(1, 21), np.arange(1, 129)) ** 1.5)
RANGE = {"target_range": (0, 600), "random_state": 0}
TOLERANCE = {"loss": "tolerance", "tolerance": 25, "random_state": 0}
GIBBS = {"predictor": "gibbs", "random_state": 0}


def from_command(line, frame=ROWS, **csv_options):
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        frame.to_csv("rows.csv", index=False, **csv_options)
        target = "price" if "price" in frame else "dear"
        run(*line.split(), "rows.csv", "-t", target, "-o", "model")
        return pb.load("model")


def with_encoding(estimator):
    table = pb.read_table(ROWS, "price")
    with tempfile.TemporaryDirectory() as name:
        pb.save(estimator.fit(table), Path(name) / "model", encoding=table.encoding)
        return pb.load(Path(name) / "model")


def on_file(estimator, frame):
    """An estimator fitted to a file whose category, less one level, gives the columns of X."""
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        path = written(frame[frame.region != "east"], "rows.csv")
        return estimator.fit(pb.read_table(path, frame.columns[-1]))


def losses():
    return (np.random.default_rng(0).random((120, 3)) < [0.1, 0.2, 0.4]).astype(float)


def statistics():
    return pb.Statistics().update(X, Y)


def regressor():
    return pb.BayesianRegressor().fit(X, Y)


def many_levels():
    rows = ROWS.iloc[np.arange(2400) % len(ROWS)].reset_index(drop=True)
    regions = pd.Categorical([*rows.region[:1300], *map(str, range(1100))])
    return pb.BayesianRegressor().fit(rows[["size"]].assign(region=regions), rows.price)


def certified(**options):
    return pb.CertifiedRegressor(**options).fit(X, Y)


def classifier(**options):
    return pb.CertifiedClassifier(**{"random_state": 0} | options).fit(X, LABELS)


def monitor(*model, **options):
    return pb.RiskMonitor(*model, **options).update(X[:60], Y[:60]).update(X[60:], Y[60:])


def votes(method):
    guesses = np.column_stack([X["size"] > cut for cut in (90, 100, 110, 120)])
    truth = (LABELS == "yes").to_numpy()
    return pb.certify_finite_class(predictions=guesses, y=truth, method=method, random_state=0)


def bagged(bagging, voter, y, **options):
    # Linear voters, since a tree's pickle is tied to its version of scikit-learn.
    ensemble = bagging(make_pipeline(voter), 3, max_samples=0.5, random_state=0).fit(SCALED, y)
    return pb.certify_ensemble(ensemble, SCALED, y, random_state=0, **options)


def raised(action):
    """The error or the first warning of `action`."""
    with warnings.catch_warnings(action="error"):
        try:
            action()
        except Exception as error:
            return error
    raise AssertionError("nothing was raised")


# What `pacbayes.save` takes. Each has a file in the folder of the current format version.
SAVED = {
    "statistics": statistics,
    "regressor": regressor,
    "regressor-targets": lambda: pb.BayesianRegressor(prior="ard").fit(X, ROWS[["price", "price"]]),
    "regressor-wide": lambda: pb.BayesianRegressor(noise_variance=25).fit(WIDE, Y[:20]),
    "averaging": lambda: pb.AveragingRegressor(n_best=3).fit(X, Y),
    "selection": lambda: pb.select(statistics(), "nested"),
    "map": lambda: pb.MAPRegressor("laplace").fit(X, Y),
    "sweep": lambda: pb.sweep(X, Y, [30, 120], prior_variance=1, noise_variance=100),
    "certificate": lambda: certified(**RANGE).certificate_,
    "threshold": lambda: pb.certify_threshold(LABELS, Y, recall=0.8, positive="yes"),
    "certified-regressor": lambda: certified(**RANGE),
    "certified-tolerance": lambda: certified(**TOLERANCE),
    "certified-gibbs": lambda: certified(**TOLERANCE | GIBBS, method="pac_bayes"),
    "certified-snapshots": lambda: certified(**TOLERANCE | GIBBS, method="sequential"),
    "certified-data-free": lambda: certified(**RANGE, prior="data_free"),
    "certified-miss-rate": lambda: certified(loss="tolerance", miss_rate=0.3, random_state=0),
    "monitor": lambda: monitor(**RANGE),
    "monitor-gibbs": lambda: monitor(**TOLERANCE | GIBBS),
    "logistic": lambda: pb.BayesianLogisticClassifier().fit(X, LABELS),
    "certified-classifier": classifier,
    "classifier-gibbs": lambda: classifier(**GIBBS),
    "classifier-data-free": lambda: classifier(prior="data_free"),
    "voters": lambda: pb.certify_finite_class(losses()),
    "voters-tandem": lambda: votes("tandem"),
    "table-map": lambda: with_encoding(pb.MAPRegressor()),
    "command-fit": lambda: from_command("fit"),
    "command-least-squares": lambda: from_command("fit --prior-variance inf"),
    "command-logistic": lambda: from_command("fit", SALES),
    "command-select": lambda: from_command("select --top 3"),
    "command-polynomial": lambda: from_command("select --polynomial size --max-degree 3"),
    "command-certify": lambda: from_command("certify --target-range 0 600 --seed 0"),
    "command-certify-classes": lambda: from_command("certify --seed 0", SALES),
    "command-every-type": lambda: from_command("fit --weights copies", ALL_COLUMNS),
    "command-decimal-comma": lambda: from_command("fit", sep=";", decimal=","),
    "sign-off": lambda: pb.certify(Y, 2.5 * X["size"], "relative", miss_rate=0.5, by=ROWS.region),
    "monitor-alarm": lambda: monitor(**RANGE, alarm_above=10),
    "frame-regressor": lambda: pb.BayesianRegressor(incomplete="keep").fit(WITH_BLANKS, Y),
    "frame-certified": lambda: pb.CertifiedRegressor(**RANGE, incomplete="keep").fit(
        WITH_BLANKS, Y
    ),
    "frame-many-levels": many_levels,
    "frame-additive": lambda: pb.AdditiveRegressor().fit(WITH_BLANKS, Y),
    "frame-formula": lambda: pb.AdditiveRegressor("log(price) ~ s(size) + (age | region)").fit(
        ROWS
    ),
    "frame-additive-classes": lambda: pb.AdditiveClassifier().fit(WITH_BLANKS, LABELS),
    "frame-certified-additive": lambda: pb.CertifiedRegressor(
        estimator=pb.AdditiveRegressor(), **RANGE
    ).fit(WITH_BLANKS, Y),
    "certified-groups": lambda: pb.CertifiedRegressor(**RANGE).fit(X, Y, np.arange(len(Y)) // 2),
    "certified-interval": lambda: certified(loss="interval", miss_rate=0.3, random_state=0),
    "classifier-many": lambda: pb.CertifiedClassifier(random_state=0).fit(X, ROWS.region),
    "command-additive": lambda: from_command("fit --additive"),
    "command-certify-additive": lambda: from_command("certify --additive --seed 0", SALES),
}

UNFITTED = {
    "unfitted-regressor": lambda: pb.BayesianRegressor(prior="g"),
    "unfitted-averaging": lambda: pb.AveragingRegressor(n_best=3),
    "unfitted-map": lambda: pb.MAPRegressor("laplace"),
    "unfitted-certified": lambda: pb.CertifiedRegressor(**RANGE),
    "unfitted-additive": lambda: pb.AdditiveRegressor(),
    "unfitted-logistic": lambda: pb.BayesianLogisticClassifier(),
    "unfitted-classifier": lambda: pb.CertifiedClassifier(random_state=0),
}

# Each has a pickle in the folder of a release. Those named "array-…" take SCALED in place of X.
PICKLED = {
    **SAVED,
    **UNFITTED,
    "empty-statistics": lambda: pb.Statistics(),
    "empty-monitor": lambda: pb.RiskMonitor(**RANGE),
    "partial-regressor": lambda: pb.BayesianRegressor().partial_fit(X, Y),
    "partial-averaging": lambda: pb.AveragingRegressor(n_best=3).partial_fit(X, Y),
    "partial-map": lambda: pb.MAPRegressor().partial_fit(X, Y),
    "array-regressor": lambda: pb.BayesianRegressor(prior="g").fit(SCALED, Y, ALL_COLUMNS.copies),
    "array-certified": lambda: pb.CertifiedRegressor(**RANGE, method="holdout").fit(SCALED, Y),
    "array-features": lambda: pb.CertifiedRegressor(**RANGE, features=PolynomialFeatures()).fit(
        SCALED, Y
    ),
    "array-bagged-classes": lambda: bagged(BaggingClassifier, LogisticRegression(), LABELS),
    "array-bagged-numbers": lambda: bagged(
        BaggingRegressor, LinearRegression(), Y, target_range=(0, 600), method="gibbs"
    ),
    "features-regressor": lambda: certified(**RANGE, features=StandardScaler()),
    "features-choice": lambda: certified(**TOLERANCE, features=[None, PolynomialFeatures()]),
    "features-classifier": lambda: classifier(features=StandardScaler()),
    "features-classifier-gibbs": lambda: classifier(**GIBBS, features=[None, StandardScaler()]),
    "file-regressor": lambda: on_file(pb.BayesianRegressor(), ROWS),
    "file-certified": lambda: on_file(pb.CertifiedRegressor(**RANGE), ROWS),
    "file-features": lambda: on_file(
        pb.CertifiedRegressor(**RANGE, features=StandardScaler()), ROWS
    ),
    "file-classifier": lambda: on_file(pb.CertifiedClassifier(random_state=0), SALES),
    "watching-monitor": lambda: monitor(regressor(), **RANGE),
    "watching-tolerance": lambda: monitor(regressor(), **TOLERANCE),
    "voters-gibbs": lambda: votes("gibbs"),
    "margin": lambda: pb.certify_margin(LogisticRegression().fit(SCALED, LABELS), SCALED, LABELS),
    "summary": lambda: regressor().summary(),
    "additive-summary": lambda: SAVED["frame-formula"]().summary(),
    "effect": lambda: SAVED["frame-additive"]().effect("size"),
    "scored-model": lambda: pb.select(statistics()).models[0],
    "bound-comparison": lambda: pb.select(
        statistics(), prior="isotropic", prior_variance=1, noise_variance=100
    ).compare_bounds(variance=1, scale=0.1),
    "lasso-path": lambda: pb.lasso_path(statistics(), 3),
    "encoding": lambda: pb.read_table(ALL_COLUMNS, "price").encoding,
    "column": lambda: pb.read_table(ROWS, "price").encoding.features[1],
    "input-error": lambda: raised(lambda: regressor().fit(X.assign(age=np.nan), Y)),
    "table-error": lambda: raised(lambda: pb.read_table(ROWS, "cost")),
    "table-warning": lambda: raised(
        lambda: regressor().fit(pb.read_table(ROWS.assign(age=ROWS.age.centre()), "price"))
    ),
    "boundary-warning": lambda: raised(lambda: regressor().fit(X, X["age"])),
    "precision-warning": lambda: pb.PrecisionWarning("few digits"),
    "numerical-error": lambda: pb.NumericalError("no convergence"),
}
