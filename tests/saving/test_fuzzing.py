"""Damaged files give a ValueError; whatever does load either works or fails as cleanly.

PACBAYES_FUZZ_ROUNDS lengthens the run.
"""

import contextlib
import copy
import hashlib
import json
import math
import os
import random
import warnings

import numpy as np
import pytest

import pacbayes as pb
from compatibility.observing import answers
from compatibility.samples import FORMATS
from pacbayes._base import archive
from pacbayes._fit.sections import Context
from pacbayes._saving import fitting

ROUNDS = int(os.environ.get("PACBAYES_FUZZ_ROUNDS", "15"))
SAMPLES = sorted(FORMATS.glob("v*/*.model"))
ODD_NUMBERS = [0.0, -1.0, 0.5, 1e-320, 1e308, -1e308, math.inf, -math.inf, math.nan]
ODD_VALUES = [
    *ODD_NUMBERS,
    *(None, True, 0, 1, -1, 7, 2**31, 2**63, 10**400, "", "size", "gibbs", "\ud800"),
    *([], [[]], [None], ["a", "a"], [0, 99], {}, {"kind": "TableModel"}),
    *(np.zeros(0), np.zeros((0, 2**30)), np.ones((2, 2)), np.arange(4), np.array(3.0)),
]

pytestmark = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)


@pytest.fixture(autouse=True)
def _quick_writes(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def use(model):
    found = answers(model)
    assert "NaN" not in json.dumps(found), found
    if type(model).__name__ == "TableModel":
        description = model._description(Context(brief=False))
        json.dumps(description.values(), allow_nan=False)
        description.as_text()
        shard = fitting.shard(model, "the model")
        if model._is_additive:
            fitting.merged([model, model])
        else:
            fitting.refit(model, [shard, shard])


def loads(path, change):
    """Whether the file loads. Any exception but a clean one fails the test."""
    with warnings.catch_warnings(action="ignore"):
        try:
            try:
                model = pb.load(path)
            except ValueError as error:
                if not str(error).startswith(str(path)):
                    raise AssertionError("the message does not name the file") from error
                return False
            with contextlib.suppress(ValueError, pb.NumericalError):
                use(model)
        except Exception as error:
            error.add_note(f"after: {change}")
            raise
    return True


def damaged(content, rng):
    start = rng.randrange(len(content))
    stop = start + rng.randint(1, 8)
    return rng.choice(
        [
            content[:start],
            content[:start] + content[stop:],
            content[:start] + rng.randbytes(stop - start) + content[start:],
            content[:start]
            + bytes([content[start] ^ 1 << rng.randrange(8)])
            + content[start + 1 :],
        ]
    )


def test_any_damage_is_noticed(sample, tmp_path):
    rng, path = random.Random(sample.stem), tmp_path / "model"
    for _ in range(ROUNDS):
        path.write_bytes(damaged(sample.read_bytes(), rng))
        assert not loads(path, "damage")


def test_flipped_bits_under_a_right_checksum(sample, tmp_path):
    rng, path = random.Random(sample.stem), tmp_path / "model"
    refused = 0
    for _ in range(ROUNDS):
        body = bytearray(sample.read_bytes()[: -hashlib.sha256().digest_size])
        place = rng.randrange(len(body))
        body[place] ^= 1 << rng.randrange(8)
        path.write_bytes(body + hashlib.sha256(body).digest())
        refused += not loads(path, f"{body[max(0, place - 30) : place + 10]} at byte {place}")
    assert refused > 0


def places(node, trail=()):
    """Every (container, key, path) of a state."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key, (*trail, key)
        if isinstance(node[key], dict | list):
            yield from places(node[key], (*trail, key))


def altered(value, rng):
    if isinstance(value, np.ndarray) and value.size and rng.random() < 0.8:
        spoilt = value.astype(float) if value.dtype.kind == "b" else value.copy()
        odd = ODD_NUMBERS if spoilt.dtype.kind == "f" else [0, 99, 2**40]
        spoilt.flat[rng.randrange(value.size)] = rng.choice(odd)
        return rng.choice([spoilt, spoilt, -spoilt, value.ravel()[1:], value[None], value * 0])
    if isinstance(value, list) and rng.random() < 0.5:
        return rng.choice([value[1:], value + value, value[::-1]])
    return rng.choice(ODD_VALUES)


def test_altered_states_under_a_right_checksum(sample, tmp_path):
    rng, path = random.Random(sample.stem), tmp_path / "model"
    kind, original = archive.read(sample, lambda *both: both)
    refused = 0
    for _ in range(ROUNDS):
        state = copy.deepcopy(original)
        container, key, trail = rng.choice(list(places(state)))
        if rng.random() < 0.1:
            del container[key]
            change = f"{trail} removed"
        else:
            container[key] = altered(container[key], rng)
            change = f"{trail} = {container[key]!r:.200}"
        archive.write(path, kind, state)
        refused += not loads(path, change)
    assert refused > 0
