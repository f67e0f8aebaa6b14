import signal
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from pacbayes import _core


@pytest.fixture(scope="session", autouse=True)
def _other_libraries_on_one_thread():
    """Their idle threads spin, which would starve a second test process."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_is_heard():
    """A shell's background jobs ignore it, and the tests of Ctrl-C would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not (path / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared")
    return path


@pytest.fixture(params=_core.instruction_sets())
def instruction_set(request):
    """Runs the test on each instruction set that this machine has."""
    previous = _core.instruction_set()
    _core.use_instruction_set(request.param)
    yield request.param
    _core.use_instruction_set(previous)


@pytest.fixture
def keys_from_the_seed_alone(monkeypatch):
    """Holds the split still, so that a test can know it, or change the rows that it counts."""
    monkeypatch.setattr("pacbayes._certify.passes.digest", lambda *_: 0)
