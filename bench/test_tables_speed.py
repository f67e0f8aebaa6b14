"""Whole fits to a million rows of 8 numbers and categories of 400, 150 and 30 levels."""

import pytest
import tabmat
from glum import GeneralizedLinearRegressor

import pacbayes as pb
from frames import frame_with_categories
from table import Rival
from test_files_speed import POLARS, fit_arguments, python
from test_regression import MEMORY, run_script

LEVELS = (400, 150, 30)


@pytest.mark.parametrize(
    ("more", "rounds", "target"), [((), 9, 5), ((100_000,), 2, 1)], ids=["few", "many"]
)
def test_a_pandas_frame(race, more, rounds, target):
    """glum is given its penalty, and we search for ours.

    It gets the frame through tabmat, since its own checks would turn every cell into an object.
    """
    X, y = frame_with_categories(*LEVELS, *more)
    rival = GeneralizedLinearRegressor(family="normal", alpha=1e-6, l1_ratio=0)
    if more:  # Its default solver would make a dense matrix of all the levels.
        rival.set_params(solver="lbfgs")
    race(
        "Fit with 100,000 levels" if more else "Fit with categories",
        lambda: pb.BayesianRegressor().fit(X, y),
        Rival("glum", lambda: rival.fit(tabmat.from_pandas(X), y), target),
        rounds=rounds,
    )


@pytest.mark.parametrize(("more", "limit"), [((), 50), ((100_000,), 2000)], ids=["few", "many"])
def test_memory(more, limit):
    (extra,) = run_script(
        f"{MEMORY}import frames; X, y = frames.frame_with_categories(*{LEVELS + more});"
        "model = pb.BayesianRegressor(); reset_peak();"
        "before = megabytes(); model.fit(X, y); print(megabytes() - before)",
        # Or glibc would keep what making the frame freed, and the fit would use it unseen.
        MALLOC_MMAP_THRESHOLD_="65536",
    )
    print(f"\n{extra:.1f} MB beside the frame")
    assert extra < limit


def test_the_command_on_its_csv(race, tmp_path):
    import polars as pl

    X, y = frame_with_categories(*LEVELS)
    pl.from_pandas(X.assign(y=y)).write_csv(path := tmp_path / "rows.csv")
    rival = Rival("polars' scan and sum", lambda: python("-c", POLARS, path), 1 / 1.5)
    race("Command fit, CSV with categories", lambda: python(*fit_arguments(path)), rival, rounds=5)
