"""Saved models.

kinds        the classes that a file may hold
table_model  an estimator with its encoding
fitting      table models from statistics, and the joining of several
"""

from typing import TYPE_CHECKING, Any

from pacbayes._base import archive
from pacbayes._saving import kinds

if TYPE_CHECKING:
    from pacbayes._design.encoding import Encoding


def save(model: Any, path: archive.PathLike, *, encoding: "Encoding | None" = None) -> None:
    """Save a fitted model, a result or `Statistics` in a checksummed file that holds no code.

    An old file at `path` stays whole until the new one is. A model that holds a transformer or
    another object of yours cannot be saved this way, and says that it needs pickle.

    Parameters
    ----------
    model
        Any fitted estimator of this package, or a result such as a `Certificate`.
    path : str or path
        The file to write.
    encoding : optional
        The ``encoding`` of the table that the estimator was fitted to. With it, the loaded model
        and the command line read text and date columns by name, as that table did.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> pb.save(pb.BayesianRegressor().fit(X, y), "diabetes.model")
    """
    if isinstance(model, str) or hasattr(model, "__fspath__"):
        raise TypeError("save takes the model first and the path second")
    if encoding is not None:
        from pacbayes._saving.table_model import TableModel

        model = TableModel._of_estimator(model, encoding)
    kind, state = kinds.name_of(model), model._to_state()
    if checks := getattr(model, "_checks", None):
        state = state | {"checks": checks.to_state()}
    archive.write(path, kind, state)


def load(path: archive.PathLike) -> Any:
    """Load what `save` or a command's ``--output`` wrote at `path`. No code from the file is run.

    The result has the class that was saved. A model saved with its encoding, as the commands do,
    comes back as a `TableModel`, whose ``predict`` takes files and data frames, and whose
    ``estimator`` is the estimator itself. A damaged, truncated or newer file raises ValueError.

    Examples
    --------
    >>> import pacbayes as pb
    >>> pb.save(pb.certify([1] * 400, [1] * 388 + [0] * 12), "test.certificate")
    >>> round(pb.load("test.certificate").bound, 4)
    0.0482
    """
    return archive.read(path, kinds.restore)
