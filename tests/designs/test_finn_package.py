import json
import shutil

import numpy as np
import pytest

from harness.designs.finn_package import FinnPackage
from harness.designs.handoff import parse_handoff
from harness.errors import UsageError
from tests.support.builds import driver_source, from_transcription, io_shape_dict, write_deploy
from tests.support.paths import SAMPLES, needs_shared

ENTRIES = io_shape_dict("UINT6", (8, 8, 3), 3, "INT16", 44, 4)


def assert_as_described(path):
    package = FinnPackage(path)
    shapes = package.shapes
    assert (shapes.input.type.name, shapes.input.shape, shapes.input.frame_bytes) == (
        "UINT6",
        (8, 8, 3),
        192,
    )
    assert (shapes.output.values, shapes.output.word_bytes) == (44, 8)
    assert (shapes.input_dma, shapes.output_dma) == ("idma0", "odma0")
    assert package.bitstream_and_handoff()[1].name.endswith(".hwh")


@pytest.mark.parametrize("dialect", ["v0.5", "v0.6", "v0.10"])
def test_each_dialect_is_read_without_running_it(tmp_path, dialect):
    assert_as_described(write_deploy(tmp_path, ENTRIES, dialect=dialect))


def test_finn_plus_has_settings_and_no_driver(tmp_path):
    (write_deploy(tmp_path, ENTRIES) / "driver/driver.py").unlink()
    shapes = {key: [f"DataType['{v}']" if key.endswith("dt") else v] for key, v in ENTRIES.items()}
    shapes |= {"idma_names": ["idma0"], "odma_names": ["odma0"], "number_of_external_weights": "0"}
    (tmp_path / "driver/settings.json").write_text(
        json.dumps({"driver_information": {"io_shape_dict": shapes}})
    )
    assert_as_described(tmp_path)


def test_a_zip_and_the_notebooks_flat_layout(tmp_path):
    deploy = write_deploy(tmp_path / "deploy", ENTRIES)
    assert_as_described(
        deploy.with_name(shutil.make_archive(deploy, "zip", tmp_path, "deploy").rpartition("/")[2])
    )
    flat = tmp_path / "flat"
    flat.mkdir()
    for suffix in (".bit", ".hwh"):
        shutil.copy(deploy / f"bitfile/finn-accel{suffix}", flat / f"resizer{suffix}")
    (flat / "overlay.py").write_text(
        driver_source(ENTRIES).replace("io_shape_dict", "SHAPES").replace("'", '"')
    )
    assert_as_described(flat)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[DataType['INT16']]", "[DataType['INT16'], DataType['INT8']]", "2 streams in `odt`"),
        ("UINT6", "SCALEDINT<8>", "not a data type"),
        ("(1, 11, 8)", "(1, 11, 4)", "do not fit each other"),
        ("[(1, 44)]", "shape_of(model)", "cannot be read"),
        ("ishape_packed", "other", "has no io_shape_dict"),
        ("{", "{{", "not valid Python"),
    ],
)
def test_a_driver_that_cannot_be_used_is_named(tmp_path, old, new, message):
    driver = write_deploy(tmp_path, ENTRIES) / "driver/driver.py"
    driver.write_text(driver.read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        _ = FinnPackage(tmp_path).shapes


def test_two_builds_in_one_package_are_refused(tmp_path):
    for night in ("monday", "tuesday"):
        write_deploy(tmp_path / night, ENTRIES)
    with pytest.raises(UsageError, match=r"has 2 \.bit files"):
        FinnPackage(tmp_path).bitstream_and_handoff()


@needs_shared
@pytest.mark.parametrize(
    ("sample", "frame_bytes", "clock_mhz", "base"),
    [("zcu104_eeg_a", 992 * 19, 20, 0xA000_0000), ("zybo_mnist", 784, 100, 0x4000_0000)],
)
def test_real_builds_parse_and_pack(tmp_path, sample, frame_bytes, clock_mhz, base):
    (hwh,) = (SAMPLES / "finn" / sample).glob("*.hwh")
    entries = from_transcription(hwh.with_name("io_shape_dict.json"))
    stream = FinnPackage(write_deploy(tmp_path, entries, hwh=hwh.read_bytes())).shapes.input
    handoff = parse_handoff("", hwh.read_bytes())
    assert (handoff.clocks_mhz, handoff.ips["idma0"].window.base) == ({"fclk0": clock_mhz}, base)
    assert handoff.ips["idma0"].stream_bits == {"out": 8 * stream.word_bytes}
    values = np.random.RandomState(0).randint(0, stream.type.highest + 1, (3, *stream.shape))
    assert len(stream.pack(values)) == 3 * frame_bytes
    assert np.array_equal(stream.unpack(stream.pack(values)), values.reshape(3, -1))
