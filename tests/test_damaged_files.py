"""Seeded damage to each kind of file that we parse: it is read, or refused with a message."""

import io
import pickle
import random
from contextlib import suppress

import numpy as np
import pytest

from harness.agent.protocol import ProtocolError, decode, encode
from harness.config.lab import LabConfig
from harness.data.choose import open_dataset
from harness.data.files import DataFile
from harness.data.labels import read_labels
from harness.designs import io_shapes
from harness.designs.bitstream import parse_bitstream
from harness.designs.handoff import parse_handoff
from harness.designs.reports import read_reports
from harness.designs.stand_in import axi_dma, stand_in_bitstream, stand_in_handoff
from harness.errors import UsageError
from harness.golden.expected_file import read_expected
from tests.data.test_as_it_is_kept import idx, npy
from tests.data.test_as_people_have_it import UDACITY
from tests.support.builds import driver_source, io_shape_dict
from tests.support.paths import ROOT, SAMPLES, needs_shared

PIECES = [
    b"",
    b"\0",
    b"\xff",
    b"-",
    b"-1",
    b"0",
    b'"',
    b"\n",
    b"9" * 30,
    b"nan",
    b"[]",
    b"1e999",
    "²".encode(),
]
SHAPES = io_shape_dict("UINT8", (4, 4, 3), 3, "INT16", 5, 1)


def damaged(content, seed):
    chance, data = random.Random(seed), bytearray(content)
    digits = [at for at, byte in enumerate(content) if byte in b"0123456789"]
    for _ in range(chance.randint(1, 2)):
        at = chance.choice(digits) if digits and seed % 2 else chance.randrange(len(content))
        data[at : at + chance.choice([0, 1, 1, 3, len(content) * (seed % 10 == 0)])] = (
            chance.choice(PIECES)
        )
    return bytes(data)


def survives(path, content, read, rounds=400):
    path.write_bytes(content)
    read(path)
    refused = 0
    for seed in range(rounds):
        path.write_bytes(damaged(content, seed))
        try:
            read(path)
        except UsageError:
            refused += 1
    return refused


def as_dataset(path):
    return open_dataset(str(path), synthetic_by_default=False)


def expected_outputs(path):
    np.savez(path.with_name("set.npz"), images=np.zeros((2, 4)))
    return read_expected(path, as_dataset(path.with_name("set.npz")))


def whole_lab(path):
    lab = LabConfig(path)
    return [lab.limits(board, design) for board in lab.board_names for design in lab.design_names]


def an_npz():
    np.savez_compressed(
        file := io.BytesIO(), images=UDACITY["features"][:, :2, :2], labels=np.arange(4)
    )
    return file.getvalue()


READERS = {
    "boards.toml": ((ROOT / "boards.toml").read_bytes(), whole_lab),
    "Test.csv": (
        b"Filename;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\n00000.ppm;5;6;40;41;16\n00001.ppm;5;5;30;31;1\n",
        lambda path: read_labels(DataFile(path.parent, path.name)),
    ),
    "expected.csv": (b"image,a,b\n0,1.5,-2\n1,3,4e1\n", expected_outputs),
    "top.bit": (stand_in_bitstream(b""), lambda path: parse_bitstream("it", path.read_bytes())),
    "top.hwh": (
        stand_in_handoff([axi_dma(8, 16)]),
        lambda path: parse_handoff("it", path.read_bytes()),
    ),
    "driver.py": (
        driver_source(SHAPES).encode(),
        lambda path: io_shapes.from_python("it", path.read_bytes()),
    ),
    "test.p": (
        pickle.dumps(
            {key: value[..., :2] if value.ndim > 2 else value for key, value in UDACITY.items()}
        ),
        as_dataset,
    ),
    "set.npz": (an_npz(), as_dataset),
    "x.npy": (npy(np.ones((2, 3), np.uint8)), as_dataset),
    "images-idx3-ubyte": (idx(np.full((2, 2, 3), ord("7"), np.uint8)), as_dataset),
    "rows.csv": (b"name,label,a,b\nu,0,1.5,-2\nv,1,3,4e1\n", as_dataset),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
@pytest.mark.parametrize("name", READERS)
def test_a_users_file(tmp_path, name):
    assert survives(tmp_path / name, *READERS[name]) > 10


@needs_shared
@pytest.mark.parametrize(
    "pattern",
    [
        "vivado/*power*",
        "vivado/*utilization*",
        "finn/*/report/estimate_network*",
        "finn/*/report/post_synth*.json",
        "finn/*/report/rtlsim*",
    ],
)
def test_a_report(tmp_path, pattern):
    sample = min(SAMPLES.glob(pattern))
    read = lambda path: read_reports([path])  # noqa: E731
    # Most damage to a long report misses its few figures.
    assert survives(tmp_path / sample.name, sample.read_bytes(), read, 150) < 150


def test_a_message_from_the_board():
    def read_exactly(stream, count):
        if len(data := stream.read(count)) < count:
            raise EOFError
        return data

    message, refused = encode("batch", b"answers", first=0, images=12), 0
    for seed in range(1000):
        stream = io.BytesIO(damaged(message, seed))
        try:
            with suppress(EOFError):
                decode(lambda count, stream=stream: read_exactly(stream, count))
        except ProtocolError:
            refused += 1
    assert refused > 100
    with pytest.raises(ProtocolError, match="announces 2 \\+ 4294967295 bytes"):
        decode(io.BytesIO(b"\2\0\0\0\xff\xff\xff\xff").read)
