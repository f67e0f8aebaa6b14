"""Results that convert to a data frame."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray, require_choice


class Tabular:
    """A result whose `_columns` are a table."""

    def _columns(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def to_frame(self, library: str = "polars") -> Any:
        """The estimates as a data frame, with one in each row.

        Parameters
        ----------
        library : {"polars", "pandas"}
            Whose frame to return.

        Examples
        --------
        >>> import pacbayes as pb
        >>> model = pb.BayesianRegressor().fit([[0], [1], [2], [3]], [0.1, 0.9, 2.2, 2.9])
        >>> model.coefficients().to_frame().columns
        ['name', 'estimate', 'standard_error', 'lower', 'upper']
        """
        require_choice("library", library, ("polars", "pandas"))
        if find_spec(library) is None:
            raise ModuleNotFoundError(f"{library} is not installed; to_frame() needs only polars")
        columns = {name: np.asarray(values) for name, values in self._columns().items()}
        return import_module(library).DataFrame(
            {name: x.tolist() if x.dtype == object else x for name, x in columns.items()}
        )


def long_form(
    keys: Mapping[str, Any],
    numbers: Mapping[str, FloatArray],
    output: str = "",
    outputs: Sequence[object] = (),
) -> dict[str, Any]:
    """Where `numbers` have a column for each of `outputs`, each gets a row, labelled by `output`.

    The keys' names are users' text, so one that is taken gets a suffix.
    """
    own = {name: np.ravel(values) for name, values in numbers.items()}
    if outputs:
        count = len(next(iter(keys.values())))
        own = {output: np.tile(np.array(outputs, object), count), **own}
    columns: dict[str, Any] = {}
    for key, values in keys.items():
        name = key
        while name in own or name in columns or (name != key and name in keys):
            name += " (input)"
        columns[name] = np.repeat(values, len(outputs) or 1)
    return columns | own
