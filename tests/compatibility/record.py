"""Writes samples with the installed version. From tests/: python -m compatibility.record [RELEASE]

It adds the files that formats/vN lacks for the current format version. Given a name, it also fills
releases/RELEASE with the interface, the pickles, and what each pickle and saved file gives. It
never replaces a sample: what a release wrote must load for ever.
"""

import json
import pickle
import struct
import sys
import tempfile
from pathlib import Path

import pacbayes as pb
from compatibility.interface import interface
from compatibility.observing import answers, continued, observed, opened, read_record
from compatibility.samples import FOLDER, FORMATS, PICKLED, RELEASES, SAVED


def write_record(path, entries):
    lines = (f" {json.dumps(name)}: {json.dumps(found)}" for name, found in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def format_version():
    with tempfile.TemporaryDirectory() as folder:
        pb.save(pb.Statistics(), Path(folder) / "file")
        return struct.unpack_from("<I", (Path(folder) / "file").read_bytes(), 8)[0]


def record_format():
    folder = FORMATS / f"v{format_version()}"
    folder.mkdir(exist_ok=True)
    record = folder / "answers.json"
    expected = read_record(record) if record.exists() else {}
    for name in sorted(SAVED.keys() - expected.keys()):
        model = SAVED[name]()
        pb.save(model, folder / f"{name}.model")
        expected[name] = answers(model)
    write_record(record, expected)


def record_release(folder):
    folder.mkdir(parents=True)
    write_record(folder / "interface.json", interface())
    for name, make in PICKLED.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(make()))
    results = {
        path.relative_to(FOLDER).as_posix(): {
            "observed": observed(opened(path), path.stem),
            "continued": continued(opened(path), path.stem),
        }
        for path in sorted([*folder.glob("*.pickle"), *FORMATS.glob("v*/*.model")])
    }
    write_record(folder / "results.json", results)


if __name__ == "__main__":
    record_format()
    for release in sys.argv[1:]:
        record_release(RELEASES / release)
