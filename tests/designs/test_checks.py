"""What is refused before anything is flashed."""

import hashlib
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.config.design import DesignConfig
from harness.designs.bitstream import parse_bitstream, same_part
from harness.designs.handoff import parse_handoff
from harness.designs.kinds import kind_of
from harness.designs.stand_in import Block, axi_dma, stand_in_bitstream, stand_in_handoff
from harness.errors import Problems, UsageError
from tests.support.builds import from_transcription, io_shape_dict, write_deploy
from tests.support.designs import Prepared
from tests.support.labs import SMALL_SHAPE
from tests.support.paths import SAMPLES, needs_shared

FITTING = io_shape_dict("UINT8", SMALL_SHAPE, 3, "UINT8", 5, 1)


def refusal(lab, name, *settings):
    with pytest.raises(UsageError) as refused:
        Prepared(lab, name, *settings)
    return str(refused.value)


def test_every_problem_is_listed(lab):
    wrong = io_shape_dict("UINT8", (16, 16, 3), 3, "UINT8", 4, 1)
    hwh = stand_in_handoff([Block("idma0", stream_bits={"m_axis_0_tdata": 8}), Block("odma0")])
    write_deploy(
        lab.path / "deploy", wrong, hwh=hwh, part="7z020clg400", built=datetime(2020, 1, 1)
    )
    message = refusal(
        lab,
        "finn",
        "package=deploy",
        "max_age=18h",
        f"sha256={'0' * 64}",
        "reports=none",
        "setup=absent.py:go",
    )
    for problem in (
        "There are 8 problems",
        "is for 7z020clg400, and its .hwh for xczu7ev-ffvc1156",
        "is 8 bits wide",
        "takes inputs of (16, 16, 3)",
        "gives 4 scores per image",
        "was built on 2020-01-01",
        "has the SHA-256",
        "`reports` names",
        "absent.py does not exist",
    ):
        assert problem in message


def test_pins_that_hold(lab):
    deploy = write_deploy(lab.path / "deploy", FITTING, built=datetime.now() - timedelta(hours=17))
    sha256 = hashlib.sha256((deploy / "bitfile/finn-accel.bit").read_bytes()).hexdigest()
    design = Prepared(
        lab, "finn", "package=deploy", "max_age=18h", f"sha256={sha256.upper()}"
    ).design
    assert design.build_record().hashes["bitstream"] == sha256
    assert "17.0 hours ago" in refusal(lab, "finn", "package=deploy", "max_age=16h")


def test_weights_that_the_package_lacks(lab):
    write_deploy(
        lab.path / "deploy",
        FITTING,
        blocks=[Block("StreamingDataflowPartition_1")],
        number_of_external_weights=1,
    )
    message = refusal(lab, "finn", "package=deploy")
    assert "StreamingDataflowPartition_1 takes weights" in message
    assert "streams 1 sets of external weights" in message


@pytest.mark.parametrize(
    ("blocks", "settings", "message"),
    [
        (
            [axi_dma(32, 32)],
            [],
            "output stream of axi_dma_0 is 32 bits wide, and an image's 5 values",
        ),
        ([axi_dma(8, 16, length_bits=8)], [], "has 432 bytes, and axi_dma_0 can transfer 255"),
        ([axi_dma(8, 16), axi_dma(8, 16, name="other")], [], "axi_dma_0, other"),
        ([axi_dma(8, 16)], ["stream.dma=dma"], "names the IP dma"),
        ([axi_dma(8, 16)], ['id_register={ip="id", value=1}'], "names the IP id"),
        (None, [], "top.bit has no top.hwh beside it"),
    ],
)
def test_an_axi_dma_design_that_does_not_fit(lab, blocks, settings, message):
    (lab.path / "top.bit").write_bytes(stand_in_bitstream(b""))
    if blocks:
        (lab.path / "top.hwh").write_bytes(stand_in_handoff(blocks))
    assert message in refusal(lab, "dma", "bitstream=top.bit", *settings)


@needs_shared
def test_a_real_mismatch_is_refused_with_both_widths(lab):
    sample = SAMPLES / "finn/ultra96_facile"
    entries = from_transcription(sample / "io_shape_dict.json")
    write_deploy(
        lab.path / "deploy",
        entries,
        hwh=(sample / "finn-accel.hwh").read_bytes(),
        part="xczu3eg-sbva484-1-e",
        dialect="v0.5",
    )
    message = refusal(lab, "finn", "package=deploy")
    assert "input stream of idma0 is 8 bits wide" in message
    assert "packs words of 88 bits (11 bytes: 14 x INT6)" in message


@needs_shared
def test_a_real_axi_dma_in_a_hierarchy():
    handoff = parse_handoff("", (SAMPLES / "axi_dma/zcu104/imported_design.hwh").read_bytes())

    def interface(dma):
        config = DesignConfig(kind="axi-dma", model="m.onnx", stream={"dma": dma})
        return kind_of(config).find_interface(handoff, Problems())

    found = interface("axi_dma_console_io")
    assert (found.send.dma.window.base, found.send.largest_transfer) == (0xA002_0000, 16383)
    with pytest.raises(UsageError, match="needs one input and one output stream"):
        interface("axi_dma_0")


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        ("xczu7ev-ffvc1156-2-e", "xczu7evffvc1156-2", True),
        ("xczu7ev-ffvc1156-2-e", "XCZU7EV", True),
        ("7z020clg400", "xc7z020clg400-1", True),
        ("xck26-sfvc784-2LV-c", "xck26-sfvc784", True),
        ("7z020clg400", "7z020-clg484", False),
        ("xczu7ev-ffvc1156-2-e", "xczu7eg-ffvc1156-2-e", False),
    ],
)
def test_parts_as_tools_write_them(left, right, same):
    assert same_part(left, right) == same


@settings(derandomize=True, database=None, deadline=None)
@given(st.data())
def test_a_cut_file_is_always_refused(data):
    for parse, whole in (
        (parse_bitstream, stand_in_bitstream(b"x")),
        (parse_handoff, stand_in_handoff([axi_dma(8, 8)])),
    ):
        with pytest.raises(UsageError, match="the-file"):
            parse("the-file", whole[: data.draw(st.integers(0, len(whole) - 1))])
