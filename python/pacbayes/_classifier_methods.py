"""Learns a linear classifier and its certificate. docs/classifiers.md proves each method."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._arrays import as_columns
from pacbayes._certificate import Certificate
from pacbayes._core import classifiers
from pacbayes._core.classifiers import GaussianClassifier, GibbsPosterior, Intercept
from pacbayes._features import fit_features, in_numbers, original_rows, transform, transformed
from pacbayes._labels import TWO_LABELS, LabelledRows
from pacbayes._linear_classifiers import error_rate, fit_logistic, rows_of, rows_to_hold
from pacbayes._sources import ArraySource, Batch
from pacbayes._splitting import Sample, mixed_seed, sample_rows

# The share of the rows that learns and is not counted. With a data-free prior it only fits
# `features`.
LEARNING_SHARES = {"holdout": 0.7, "learnt": 0.5, "data_free": 0.2}


@dataclass(frozen=True)
class Settings:
    construction: str  # a key of LEARNING_SHARES
    predictor: str
    delta: float
    given_seed: int
    threads: int
    seed: int = 0  # of the keys and the kept draws


class Certified(NamedTuple):
    features: Any  # the fitted transformer, or None
    classifier: GaussianClassifier
    certificate: Certificate


class _Parts(NamedTuple):
    learning: Sample
    counted: Sample  # as many of the counted rows as are held in memory
    n_counted: int


class _Learnt(NamedTuple):
    """A classifier, and its bound but for the risk, the rows and delta."""

    classifier: GaussianClassifier
    formula: str
    terms: dict[str, Any]


def certify_classifier(rows: LabelledRows, candidates: list[Any], settings: Settings) -> Certified:
    """Certify each candidate's features at an equal share of delta, and keep the best."""
    if settings.construction == "data_free":
        rows.require_fixed_columns()
    seed = mixed_seed(settings.given_seed, in_numbers(rows.source), settings.threads)
    settings = replace(settings, seed=seed)
    needs_rows = settings.construction != "data_free" or any(c is not None for c in candidates)
    parts = _split(rows, LEARNING_SHARES[settings.construction] if needs_rows else 0, settings.seed)
    share = settings.delta / len(candidates)
    results = (
        _certify(rows, parts, candidate, settings, share, stream)
        for stream, candidate in enumerate(candidates)
    )
    return min(results, key=lambda result: result.certificate.bound)


def _split(rows: LabelledRows, share: float, seed: int) -> _Parts:
    # Counted rows may add levels, so the split must not depend on how many there are.
    width = rows.n_columns - len(rows.learnt_columns) + (256 if rows.learns_columns else 0)
    sample = sample_rows(rows.source, seed, rows_to_hold(width))
    held = len(sample.keys)
    learning = sample.below(sample.keys[min(round(share * held), held - 1)])
    if share > 0 and len(learning.keys) == 0:
        learning = sample.take(slice(1))
    n_learning = len(learning.keys)
    return _Parts(learning, sample.take(slice(n_learning, None)), rows.n_rows - n_learning)


class _OnColumns(NamedTuple):
    """A fitted transformer of some of the columns."""

    kept: NDArray[np.intp]
    fitted: Any

    def transform(self, X: NDArray[Any]) -> Any:
        return self.fitted.transform(X[:, self.kept])


def _fit_features(
    rows: LabelledRows, learning: Sample, labels: NDArray[Any], candidate: Any, seed: int
) -> Any:
    if candidate is None or not rows.learnt_columns:
        return fit_features(candidate, original_rows(rows.source, learning), labels, seed)
    # A level that only counted rows have must not reach the transformer, even as a zero column.
    absent = [j for j in rows.learnt_columns if not learning.X[:, j].any()]
    kept = np.delete(np.arange(rows.n_columns), absent)
    return _OnColumns(kept, fit_features(candidate, learning.X[:, kept], labels, seed))


def _certify(
    rows: LabelledRows, parts: _Parts, candidate: Any, settings: Settings, delta: float, stream: int
) -> Certified:
    labels = parts.learning.y.astype(np.int64)
    features = _fit_features(rows, parts.learning, labels, candidate, settings.seed)
    learner = _Learner(rows, parts, features, settings, delta, stream)
    learnt: _Learnt = getattr(learner, settings.construction)()
    risk = error_rate(
        learnt.classifier,
        transformed(rows.source, features),
        n_rows=parts.n_counted,
        threads=settings.threads,
        seed=settings.seed,
        lowest_key=parts.counted.keys[0],
    )
    certificate = Certificate(
        formula=learnt.formula,
        terms={"risk": risk, "n": parts.n_counted, "delta": delta} | learnt.terms,
        delta=settings.delta,
        loss="zero_one",
        predictor=settings.predictor,
        method="holdout" if settings.construction == "holdout" else "pac_bayes",
        n_samples=rows.n_rows,
        n_counted=parts.n_counted,
        empirical_risk=risk,
        baseline=rows.baseline,
        seed=settings.given_seed,
        # Learning rows with both labels fix the labels' meaning by themselves.
        assumptions=(() if 0 < labels.sum() < len(labels) else (TWO_LABELS,)) + rows.assumptions,
    )
    return Certified(features, learnt.classifier, certificate)


@dataclass(frozen=True)
class _Learner:
    """One method for each construction."""

    rows: LabelledRows
    parts: _Parts
    features: Any
    settings: Settings
    delta: float
    stream: int

    def holdout(self) -> _Learnt:
        laplace = self._laplace(self._featured(self.parts.learning))
        if self.settings.predictor == "fixed":
            return _Learnt(laplace.with_spread(0), "holdout", {"method": "binomial"})
        narrow = laplace.with_spread(classifiers.narrowest_spread)
        return _Learnt(narrow, "holdout", {"method": "kl"})

    def learnt(self) -> _Learnt:
        learning = self._featured(self.parts.learning)
        laplace = self._laplace(learning)
        expected = classifiers.leave_one_out_error(laplace, learning.X, learning.y)
        beta = classifiers.catoni_beta(expected, self.parts.n_counted, self.delta)
        counted = self._featured(self.parts.counted)
        with rows_of(counted, self._names):
            posterior = classifiers.minimise_catoni_bound(
                laplace, counted.X, counted.y, beta, self.settings.threads
            )
        classifier, kl = self._predictor(posterior)
        return _Learnt(classifier, "catoni", {"kl": kl, "beta": beta})

    def data_free(self) -> _Learnt:
        counted = self._featured(self.parts.counted)
        guess = self._laplace(counted)
        with rows_of(counted, self._names):
            posterior = classifiers.minimise_kl_bound(
                guess, counted.X, counted.y, self.delta, self.settings.threads
            )
        classifier, kl = self._predictor(posterior)
        return _Learnt(classifier, "seeger", {"kl": kl})

    @property
    def _names(self) -> tuple[str, ...] | None:
        return self.rows.names if self.features is None else None

    def _featured(self, sample: Sample) -> Sample:
        """The sample with features in place of columns, cut to what memory should hold."""

        def features_of(part: Sample) -> NDArray[Any]:
            with rows_of(part, self._names):
                return transform(self.features, original_rows(self.rows.source, part))

        if self.features is not None:
            width = features_of(sample.take(slice(1))).shape[1]
            sample = sample.take(slice(rows_to_hold(width)))
        return sample._replace(X=features_of(sample))

    def _laplace(self, sample: Sample) -> GaussianClassifier:
        with rows_of(sample, self._names):
            posterior, _, _ = fit_logistic(
                ArraySource(Batch(as_columns(sample.X), sample.y)),
                scaled=True,
                prior_variance=None,
                intercept=Intercept.weak,
                search_tolerance=0.2,
                threads=self.settings.threads,
            )
        return posterior

    def _predictor(self, posterior: GibbsPosterior) -> tuple[GaussianClassifier, float]:
        if self.settings.predictor == "gibbs":
            return posterior.classifier, posterior.divergence
        generator = np.random.default_rng([self.settings.seed, 1, self.stream])
        return posterior.draw(generator.standard_normal(posterior.classifier.rank))
