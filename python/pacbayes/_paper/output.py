"""Run the experiments, and write their figures and numbers to a folder."""

import numbers
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacbayes._base.arrays import FloatArray, require_choice
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.writing import atomic_writer
from pacbayes._paper.bound_values import PAPERS_CURVES, BoundValues
from pacbayes._paper.polynomials import Polynomials
from pacbayes.plot._style import FIGURE_SIZE, style

_MOST_ROWS = 10**7
_WIDE_FIGURE = (10, 4.8)
_SHOWN = {
    "n": "rows",
    "training_risk": "training",
    "true_risk": "true risk",
    "gaussian_linear": "valid bound",
    "sub_gamma": "Cor 5*",
    "catoni": "Cor 2*",
    "hoeffding_sqrt_n": "Eq 15*",
    "hoeffding_n": "Eq 14*",
}
_CAVEAT = "* Not proven bounds: the log loss of this model does not meet their assumptions."


def _rows(table: dict[str, FloatArray]) -> list[tuple[Any, ...]]:
    return list(zip(*(column.tolist() for column in table.values()), strict=True))


def _lists(table: dict[str, FloatArray]) -> dict[str, Any]:
    return {name: column.tolist() for name, column in table.items()}


@dataclass(frozen=True)
class PaperResults(Described):
    polynomials: Polynomials
    versions: tuple[BoundValues, ...]
    files: tuple[Path, ...]

    def _description(self) -> Description:
        header = ("degree", "-ln Z", "KL", "training risk", "test risk")
        title = f"Figure 1b: the evidence chooses degree {self.polynomials.best}"
        sections = [Section(title, header, _rows(self.polynomials.evidence_table()))]
        for version in self.versions:
            n = version.table["n"]
            shown = np.isin(n, 10 ** np.arange(8)) | (n == n[-1])
            rows = _rows({name: version.table[name][shown] for name in _SHOWN})
            title = version.caption.replace("\n", ": ")
            sections.append(Section(title, tuple(_SHOWN.values()), rows, [_CAVEAT]))
        written = Section(f"Wrote {len(self.files)} files to {self.files[0].parent}")
        return Description("", [*sections, written], self.to_dict)

    def to_dict(self) -> dict[str, Any]:
        evidence = _lists(self.polynomials.evidence_table())
        result: dict[str, Any] = {"figure_1b": {"best_degree": self.polynomials.best, **evidence}}
        for version in self.versions:
            result[f"figure_1c_{version.version}"] = {
                "constants": version.constants,
                "constants_origin": version.origin,
                **_lists(_labelled(version)),
            }
        return result | {"files": [str(path) for path in self.files]}


def _labelled(version: BoundValues) -> dict[str, FloatArray]:
    """The table, with column names that say which curves are not bounds."""
    return {
        f"unproven_{name}" if name in PAPERS_CURVES else name: column
        for name, column in version.table.items()
    }


def _write_table(path: Path, table: dict[str, FloatArray]) -> Path:
    lines = [",".join(map(str, row)) for row in (tuple(table), *_rows(table))]
    with atomic_writer(path) as stream:
        stream.write("\n".join([*lines, ""]).encode())
    return path


def _write_figure(path: Path, draw: Callable[[Axes], None], size: tuple[float, float]) -> Path:
    figure = Figure(figsize=size, layout="constrained")
    draw(style(figure.add_subplot()))
    with atomic_writer(path) as stream:
        figure.savefig(stream, format=path.suffix[1:], dpi=150)
    return path


def reproduce(
    folder: str | os.PathLike[str],
    *,
    printed_settings: bool = False,
    max_rows: int = 10**6,
    file_format: str = "png",
) -> PaperResults:
    """Draw Figures 1a, 1b and both versions of 1c in `folder`, each with its numbers as CSV."""
    require_choice("file_format", file_format, ("png", "svg", "pdf"))
    if not isinstance(max_rows, numbers.Integral) or not 10 <= max_rows <= _MOST_ROWS:
        raise ValueError(f"max_rows must be an integer from 10 to {_MOST_ROWS:,}; got {max_rows!r}")
    place = Path(folder)
    place.mkdir(parents=True, exist_ok=True)
    polynomials = Polynomials.run(printed_settings)
    versions = BoundValues.first_version(max_rows), BoundValues.later_version(max_rows)

    files = [_write_table(place / "figure_1a_sample.csv", polynomials.sample_table())]
    figures = [
        ("1a", polynomials.draw_fits, polynomials.curve_table(), FIGURE_SIZE),
        ("1b", polynomials.draw_evidence, polynomials.evidence_table(), FIGURE_SIZE),
        *((f"1c_{each.version}", each.draw, _labelled(each), _WIDE_FIGURE) for each in versions),
    ]
    for name, draw, table, size in figures:
        files.append(_write_figure(place / f"figure_{name}.{file_format}", draw, size))
        files.append(_write_table(place / f"figure_{name}.csv", table))
    return PaperResults(polynomials, versions, tuple(files))
