"""finn-plus-driver from PyPI, unmodified: on our simulated board, and beside our packing."""

import json
import shlex
import subprocess

import numpy as np
import pytest

from harness.designs.packing import DataType, StreamFormat
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.designs import Prepared
from tests.support.labs import SMALL_SHAPE
from tests.support.networks import Builder, run_in_qonnx

DRIVE = """
import json, sys
import numpy as np
from finn_plus_driver.overlays.dma import FINNDMAOverlay
from qonnx.core.datatype import DataType

folder, entries = sys.argv[1], json.loads(sys.argv[2])
shapes = {key: [DataType[value] if key.endswith("dt") else value] for key, value in entries.items()}
images = np.load(f"{folder}/data.npz")["images"]
overlay = FINNDMAOverlay(
    f"{folder}/deploy/bitfile/finn-accel.bit",
    "zynq-iodma",
    {**shapes, "num_inputs": 1, "num_outputs": 1},
    batch_size=len(images),
)
np.save(f"{folder}/theirs.npy", overlay.execute(images))
"""

PACK = """
import json, sys
import numpy as np
from finn_plus_driver.packing import finnpy_to_packed_bytearray, packed_bytearray_to_finnpy
from qonnx.core.datatype import DataType

answers = []
for name, values in json.load(sys.stdin):
    folded, order = np.array(values, np.float32), {"reverse_endian": True, "reverse_inner": True}
    packed = finnpy_to_packed_bytearray(folded, DataType[name], **order)
    back = packed_bytearray_to_finnpy(packed.copy(), DataType[name], folded.shape, **order)
    answers.append([packed.tobytes().hex(), back.ravel().tolist()])
json.dump(answers, sys.stdout)
"""


@pytest.mark.parametrize(
    ("output_type", "outputs", "pe"), [("UINT6", 5, 5), ("INT16", 8, 4), ("UINT8", 1, 1)]
)
def test_it_gets_our_drivers_answers(lab, board_with, output_type, outputs, pe):
    entries = io_shape_dict("UINT8", SMALL_SHAPE, 3, output_type, outputs, pe)
    write_deploy(lab.path / "deploy", entries)
    simulator, board = board_with("finn-plus-driver")
    prepared = Prepared(lab, "finn", "package=deploy")
    ours = prepared.flash(simulator, board).infer(prepared.pixels)

    done = board.run(
        shlex.join(["python3", "-c", DRIVE, str(lab.path), json.dumps(entries)]), root=True
    )
    assert done.returncode == 0, done.stderr
    assert np.array_equal(np.load(lab.path / "theirs.npy"), ours)
    assert prepared.mismatches(ours) == 0


def test_its_feature_map_is_the_models_with_the_channels_last(lab, board_with):
    weights = np.random.RandomState(0).randint(-3, 4, (4, 3, 3, 2)).astype(float)
    model = Builder([1, 3, 12, 12]).then("Conv", weights).save(lab.path / "map.onnx")
    entries = io_shape_dict("UINT8", SMALL_SHAPE, 3, "INT16", (10, 11, 4), 2)
    write_deploy(lab.path / "deploy", entries)
    np.savez(lab.path / "data.npz", images=lab.images[:5])
    simulator, board = board_with("finn-plus-driver")
    Prepared(lab, "finn", "package=deploy", "model=map.onnx").teach(simulator)

    done = board.run(
        shlex.join(["python3", "-c", DRIVE, str(lab.path), json.dumps(entries)]), root=True
    )
    assert done.returncode == 0, done.stderr
    maps = run_in_qonnx(model, lab.images[:5].transpose(0, 3, 1, 2).astype(np.float32))
    theirs = np.load(lab.path / "theirs.npy")
    assert np.array_equal(theirs, maps.reshape(5, 4, 10, 11).transpose(0, 2, 3, 1))


def test_our_packing_is_its_packing(environments):
    random = np.random.RandomState(0)
    # It holds values as float32, so integers beyond 24 bits are not its to carry.
    names = [
        "BIPOLAR",
        "BINARY",
        "TERNARY",
        "FLOAT32",
        *(f"FIXED<{n},{n // 3}>" for n in (4, 7, 11, 19)),  # It cannot unpack 8 or 16.
        *(f"{u}INT{n}" for u in ("", "U") for n in range(2, 25)),
    ]
    cases = []
    for name in names * 6:
        data_type, shape = DataType.named(name), (2, random.randint(1, 4), random.randint(1, 26))
        if data_type.is_float:
            values = random.randn(*shape).astype(np.float32)
        else:
            values = random.randint(data_type.lowest, data_type.highest + 1, shape)
            values = np.where(values > 0, 1, -1) if name == "BIPOLAR" else values
            values = values * data_type.fixed.step if data_type.fixed else values
        cases.append((name, values))

    python = environments / "finn-plus-driver/bin/python"
    given = json.dumps([(name, values.tolist()) for name, values in cases])
    theirs = json.loads(
        subprocess.run(
            [python, "-c", PACK], input=given, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    )
    for (name, values), (packed, unpacked) in zip(cases, theirs, strict=True):
        stream = StreamFormat.tight(DataType.named(name), values.shape[1:], values.shape[2])
        codes, step = values, 1
        if stream.type.fixed:
            codes, step = stream.type.encode(values), stream.type.fixed.step
        assert stream.pack(codes).hex() == packed, (name, values.shape)
        assert (stream.unpack(bytes.fromhex(packed)).ravel() * step).tolist() == unpacked, (
            name,
            values.shape,
        )
