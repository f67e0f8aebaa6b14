"""One small model of each kind that can be saved.

Run this file to write the samples that tests/saved/vN lacks for the current format version. It
never replaces one: a released file must load for ever.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

import pacbayes as pb
from commands import houses, one_hot, run, sales, written
from pacbayes._archive import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved"
ROWS, LABELS = houses(120), sales(120).dear
X, Y = one_hot(ROWS, drop_first=True), ROWS.price
RANGE = {"target_range": (0, 600), "random_state": 0}
TOLERANCE = {"loss": "tolerance", "tolerance": 25, "random_state": 0}


def from_command(line, frame=ROWS):
    with tempfile.TemporaryDirectory() as name:
        model = Path(name) / "model"
        run(*line.split(), written(frame, Path(name) / "rows.csv"), "-t", "-1", "-o", model)
        return pb.load(model)


def losses():
    return (np.random.default_rng(0).random((120, 3)) < [0.1, 0.2, 0.4]).astype(float)


MAKERS = {
    "statistics": lambda: pb.Statistics().update(X, Y),
    "regressor": lambda: pb.BayesianRegressor().fit(X, Y),
    "regressor-targets": lambda: pb.BayesianRegressor(prior="ard").fit(X, ROWS[["price", "price"]]),
    "averaging": lambda: pb.AveragingRegressor(n_best=3).fit(X, Y),
    "selection": lambda: pb.select(pb.Statistics().update(X, Y), "nested"),
    "map": lambda: pb.MAPRegressor("laplace").fit(X, Y),
    "sweep": lambda: pb.sweep(X, Y, [30, 120], prior_variance=1, noise_variance=100),
    "certificate": lambda: pb.CertifiedRegressor(**RANGE).fit(X, Y).certificate_,
    "certified-regressor": lambda: pb.CertifiedRegressor(**RANGE).fit(X, Y),
    "certified-tolerance": lambda: pb.CertifiedRegressor(**TOLERANCE).fit(X, Y),
    "certified-gibbs": lambda: pb.CertifiedRegressor(
        **TOLERANCE, method="pac_bayes", predictor="gibbs"
    ).fit(X, Y),
    "monitor": lambda: pb.RiskMonitor(**RANGE).update(X[:60], Y[:60]).update(X[60:], Y[60:]),
    "logistic": lambda: pb.BayesianLogisticClassifier().fit(X, LABELS),
    "certified-classifier": lambda: pb.CertifiedClassifier(random_state=0).fit(X, LABELS),
    "voters": lambda: pb.certify_finite_class(losses()),
    "command-fit": lambda: from_command("fit"),
    "command-least-squares": lambda: from_command("fit --prior-variance inf"),
    "command-logistic": lambda: from_command("fit", sales(120)),
    "command-select": lambda: from_command("select --top 3"),
    "command-polynomial": lambda: from_command("select --polynomial size --max-degree 3"),
    "command-certify": lambda: from_command("certify --target-range 0 600 --seed 0"),
    "command-certify-classes": lambda: from_command("certify --seed 0", sales(120)),
}


def answers(model):
    """What a user would get from the model, as JSON values."""
    kind = type(model).__name__
    if kind == "Statistics":
        return answers(pb.BayesianRegressor().fit_statistics(model))
    if kind == "Sweep":
        return {"log_evidence": model.log_evidence.tolist(), "kl": model.kl.tolist()}
    if kind == "Certificate":
        return {"bound": model.bound}
    certificate = getattr(model, "certificate_", None) or getattr(model, "certificate", None)
    found = answers(certificate) if certificate else {}
    if kind == "CertifiedVoters":
        return found | {"weights": model.weights.tolist()}
    rows = ROWS[:3] if kind == "TableModel" else X[:3]
    predictions = np.ravel(model.predict(rows)).tolist()
    if certificate and certificate.predictor == "gibbs":
        return found | {"coef": np.ravel(model.coef_).tolist(), "count": len(predictions)}
    if getattr(model, "_has_intervals", hasattr(model, "predict_interval")):
        found["interval"] = np.ravel(model.predict_interval(rows)).tolist()
    return found | {"labels" if isinstance(predictions[0], str) else "predictions": predictions}


if __name__ == "__main__":
    folder = FOLDER / f"v{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / "answers.json"
    expected = json.loads(record.read_text()) if record.exists() else {}
    for name in sorted(MAKERS.keys() - expected.keys()):
        model = MAKERS[name]()
        pb.save(model, folder / f"{name}.model")
        expected[name] = answers(model)
    lines = (f" {json.dumps(name)}: {json.dumps(found)}" for name, found in expected.items())
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")
