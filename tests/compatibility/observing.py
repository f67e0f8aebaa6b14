"""What a user can get from a sample, as JSON values."""

import contextlib
import json
import pickle
import tempfile
from pathlib import Path

import numpy as np

import pacbayes as pb
from compatibility.samples import ALL_COLUMNS, LABELS, SCALED, WIDE, WITH_BLANKS, X, Y
from support.commands import run_json, written

# Wording may improve, and the estimate of correct digits follows the processor.
NOT_COMPARED = {"assumptions", "notes", "statement", "digits_"}


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else pb.load(path)


def certificate_of(model):
    return getattr(model, "certificate_", None) or getattr(model, "certificate", None)


def answers(model):
    """The main results of anything that `pacbayes.save` takes."""
    if isinstance(model, pb.Statistics):
        return answers(pb.BayesianRegressor().fit_statistics(model))
    if isinstance(model, pb.Certificate):
        return {"bound": model.bound}
    if hasattr(model, "sizes"):
        return {"log_evidence": model.log_evidence.tolist(), "kl": model.kl.tolist()}
    certificate = certificate_of(model)
    found = answers(certificate) if certificate else {}
    if hasattr(model, "rows_needed"):
        return found | {"threshold": model.threshold}
    if hasattr(model, "risks"):
        return found | {"weights": model.weights.tolist()}
    rows = inputs(model)[:3]
    predictions = np.ravel(model.predict(rows)).tolist()
    if certificate and certificate.predictor == "gibbs":
        coef = np.ravel(getattr(model, "coef_", [])).tolist()
        return found | {"coef": coef, "count": len(predictions)}
    with contextlib.suppress(AttributeError, ValueError):  # not every model has intervals
        found["interval"] = np.ravel(model.predict_interval(rows)).tolist()
    return found | {"labels" if isinstance(predictions[0], str) else "predictions": predictions}


def inputs(model, name=""):
    if hasattr(model, "encoding"):
        return ALL_COLUMNS
    if set(getattr(model, "feature_names_in_", ())) >= {"region"}:
        return WITH_BLANKS
    if getattr(model, "n_features_in_", 0) == WIDE.shape[1]:
        return WIDE
    if name.startswith("array-"):
        return SCALED
    if hasattr(model, "risks"):
        return (SCALED > 0)[:, : len(model.weights)]
    return X


def members(sample):
    """The public members by name, without those that the sample cannot give yet."""
    found = {}
    for name in dir(sample):
        if not name.startswith("_"):
            with contextlib.suppress(AttributeError, ValueError):
                found[name] = getattr(sample, name)
    return found


def plain(value):
    if isinstance(value, np.ndarray) and value.ndim == 2 and value.size > 10**5:
        return plain({"first row": value[0], "diagonal": value.diagonal()})
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items() if key not in NOT_COMPARED}
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if not type(value).__module__.startswith("pacbayes"):
        return type(value).__name__
    if isinstance(value, pb.Certificate):
        return plain(value.to_dict())
    return plain({name: item for name, item in members(value).items() if not callable(item)})


def predictions(model, name):
    rows, certificate = inputs(model, name)[:3], certificate_of(model)
    if certificate and certificate.predictor == "gibbs":
        copies = np.zeros(20_000, int)
        drawn = model.predict(rows.iloc[copies] if hasattr(rows, "iloc") else rows[copies])
        if drawn.dtype.kind != "f":
            return {"count": len(drawn)}
        return {"draws": {"mean": drawn.mean(), "spread": np.abs(drawn - drawn.mean()).mean()}}
    found = {}
    for method in ("predict", "predict_interval", "predict_proba", "decision_function"):
        with contextlib.suppress(AttributeError, ValueError):
            found[method] = getattr(model, method)(rows)
    return found


def observed(sample, name):
    """Every attribute and prediction. Whatever fails is left out, which a comparison notices."""
    if isinstance(sample, Exception):
        bases = (ValueError, ArithmeticError, UserWarning, pb.BoundaryWarning, pb.PrecisionWarning)
        return {"text": str(sample), "is": [isinstance(sample, base) for base in bases]}
    found = {"attributes": sample}
    if isinstance(sample, pb.Statistics) and sample.n_samples:
        found["answers"] = answers(sample)
    if hasattr(sample, "transform"):
        found["transform"] = sample.transform(ALL_COLUMNS[:3])
    if hasattr(sample, "predict"):
        found |= predictions(sample, name)
    return plain(found)


def continued(sample, name):
    """What the sample gives after more rows, or None if it takes none. This changes the sample."""
    if hasattr(sample, "encoding") and sample.encoding.classes is None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model"
            pb.save(sample, path)
            run_json("update", path, written(ALL_COLUMNS[:50], Path(folder) / "rows.csv"))
            return plain(answers(pb.load(path)))
    add_rows = getattr(sample, "partial_fit", None) or getattr(sample, "update", None)
    if add_rows is None:
        return None
    y = np.column_stack([Y, Y]) if name == "regressor-targets" else Y
    rows = inputs(sample, name)[:50]
    add_rows(rows, y[: len(rows)])
    if isinstance(sample, pb.Statistics):
        return answers(sample)
    certificate = certificate_of(sample)
    return plain(predictions(sample, name) | {"bound": certificate and certificate.bound})


def fitted(estimator):
    return estimator.fit(X, LABELS if "Classifier" in type(estimator).__name__ else Y)


def read_record(path):
    return json.loads(path.read_text("utf-8"))
