"""Which build is meant, what cannot be flashed, and what a .hwh makes a suspect for a hang."""

import re
import shutil

import pytest

from harness.designs.handoff import parse_handoff
from harness.designs.stand_in import Block, axi_dma, stand_in_handoff
from harness.designs.suspects import suspects_of
from harness.errors import UsageError
from tests.board.test_drivers import FITTING
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.designs import Prepared
from tests.support.echo import add_echo, write_echo_data
from tests.support.labs import SMALL_SHAPE
from tests.support.paths import SAMPLES, needs_shared


@pytest.fixture
def two_builds(lab):
    """One has a driver and weights of its own. The other has two bitstreams for one driver."""
    blocks = [Block("StreamingDataflowPartition_1")]
    wide = write_deploy(
        lab.path / "builds/wide",
        io_shape_dict("UINT8", SMALL_SHAPE, 3, "UINT8", 5, 5),
        blocks=blocks,
    )
    (wide / "driver/runtime_weights/1_0_MVAU.dat").write_text("7f\n")
    narrow = write_deploy(lab.path / "builds/narrow", FITTING)
    slow = write_deploy(lab.path / "slow", FITTING, clock_mhz=50)
    for suffix in ("bit", "hwh"):
        shutil.copy(slow / f"bitfile/finn-accel.{suffix}", narrow / f"bitfile/slow.{suffix}")
    shutil.make_archive(lab.path / "builds", "zip", lab.path / "builds")
    return lab


@pytest.mark.parametrize("package", ["builds", "builds.zip"])
def test_bitstream_picks_a_build_with_its_own_driver_and_weights(two_builds, package):
    def picked(path):
        design = Prepared(
            two_builds, "finn", f"package={package}", f"bitstream={package}/{path}"
        ).design
        assert design.bitstream.content == (two_builds.path / "builds" / path).read_bytes()
        return design.handoff.clocks_mhz["fclk0"], design.output.per_word, len(design.weights)

    assert picked("narrow/bitfile/slow.bit") == (50, 1, 0)
    assert picked("narrow/bitfile/finn-accel.bit") == (100, 1, 0)
    assert picked("wide/bitfile/finn-accel.bit") == (100, 5, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["package=builds/narrow"], r"`bitstream`: \S+finn-accel\.bit, \S+slow\.bit"),
        (
            ["package=builds/narrow", "bitstream=slow/bitfile/finn-accel.bit"],
            r"does not hold(.|\n)*slow\.bit",
        ),
        (["bitstream=builds/narrow/bitfile/slow.bit"], "needs the `package`"),
    ],
)
def test_a_refusal_names_the_choices_and_the_key(two_builds, settings, message):
    with pytest.raises(UsageError, match=message):
        Prepared(two_builds, "finn", *settings)


def test_an_xclbin_is_refused_with_the_way_out(lab):
    deploy = write_deploy(lab.path / "deploy", FITTING)
    (deploy / "bitfile/finn-accel.bit").unlink()
    (deploy / "bitfile/a.xclbin").write_bytes(b"xclbin2\0" + bytes(500))
    for design, key in (("finn", "package=deploy"), ("dma", "bitstream=deploy/bitfile/a.xclbin")):
        with pytest.raises(UsageError, match=r'a\.xclbin is an \.xclbin.*\n.*"python"') as refusal:
            Prepared(lab, design, key)
        assert "problems" not in str(refusal.value)


def suspects(lab, hwh, keys=""):
    write_echo_data(lab)
    add_echo(lab, "d", hwh=hwh, keys=keys)
    return {each.subject: each.cause for each in suspects_of(Prepared(lab, "d").design)}


def with_cores():
    registers = '<REGISTER NAME="CTRL"><FIELDS><FIELD NAME="{}"/></FIELDS></REGISTER>'
    cores = {
        "started_by_hand": ("xilinx.com:hls:a:1.0", registers.format("AP_START")),
        "free_running": ("xilinx.com:hls:b:1.0", registers.format("gain")),
        "undescribed": ("xilinx.com:hls:c:1.0", ""),
        "leds": ("xilinx.com:ip:axi_gpio:2.0", ""),
    }
    hwh = stand_in_handoff([axi_dma(8, 8), *map(Block, cores)]).decode()
    for name, (vlnv, inside) in cores.items():
        start = f'<MODULE INSTANCE="{name}" MODTYPE="registers"'
        hwh = hwh.replace(f"{start}>", f'{start} VLNV="{vlnv}">{inside}')
    return hwh.encode()


def test_only_cores_that_may_need_a_start_are_named(lab):
    assert suspects(lab, with_cores())["cores"].startswith("started_by_hand, undescribed may")


def test_a_setup_function_may_have_started_them(lab):
    assert suspects(lab, with_cores(), 'setup = "echo.py:infer"') == {}


def test_vivados_default_status_streams_and_an_idle_dma_are_suspects(lab):
    dma = axi_dma(8, 8, c_include_sg=1, c_sg_include_stscntrl_strm=1)
    found = suspects(lab, stand_in_handoff([dma, axi_dma(None, 8, name="debug/tap")]))
    assert set(found) == {"DMA streams", "other DMA"}


@needs_shared
@pytest.mark.parametrize(
    ("sample", "width", "port"),
    [
        ("zybo_mnist/resizer.hwh", b'PCW_S_AXI_HP%d_DATA_WIDTH" VALUE="', "S_AXI_HP0"),
        ("zcu104_eeg_a/finn-accel.hwh", b'C_SAXIGP%d_DATA_WIDTH" VALUE="', "S_AXI_HP0_FPD"),
    ],
)
def test_only_the_hp_ports_in_use_count(sample, width, port):
    hwh = (SAMPLES / "finn" / sample).read_bytes()
    assert parse_handoff("", hwh).hp_port_bits[port] >= 64
    for number in range(6):
        hwh = re.sub(width % number + rb"\d+", width % number + b"32", hwh)
    assert parse_handoff("", hwh).hp_port_bits == {port: 32}
