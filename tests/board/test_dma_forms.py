"""AXI DMAs with scatter-gather, and pairs of one-way DMAs."""

import dataclasses
import random

import numpy as np
import pytest

from harness.board.agent_link import HangError, RebootNeededError
from harness.board.flashed import FlashedDesign
from harness.designs.stand_in import Block, axi_dma, stand_in_handoff
from harness.errors import DesignError, UsageError
from tests.board.test_drivers import own_board
from tests.support.designs import Prepared
from tests.support.echo import add_echo, pynq_driver, write_echo_data

SCATTER_GATHER = axi_dma(32, 32, length_bits=14, c_include_sg=1)


def pair(send_sg=0, receive_sg=0, **options):
    return [
        axi_dma(32, None, name="tx", c_include_sg=send_sg, **options),
        axi_dma(None, 32, name="rx", c_include_sg=receive_sg, **options),
    ]


@pytest.fixture
def echo(lab):
    write_echo_data(lab)
    return lab


def echoes(prepared, accelerator, batch=None):
    return np.array_equal(accelerator.infer(prepared.pixels, batch=batch), prepared.pixels)


@pytest.mark.parametrize("seed", range(8))
def test_any_dma_and_any_sizes(lab, simulator, connected, seed):
    """The seed's bits choose the form, so that each mix of the two modes meets each TLAST."""
    draw = random.Random(seed)
    send_sg, receive_sg, tlast = seed & 1, seed >> 1 & 1, ["batch", "image"][seed >> 2]
    length_bits = draw.randint(8, 11)
    largest = 1200 if send_sg and receive_sg else 1 << length_bits
    write_echo_data(lab, values=4 * draw.randrange(1, largest // 4), images=30)
    blocks = pair(send_sg, receive_sg, length_bits=length_bits, c_addr_width=draw.choice([32, 64]))
    add_echo(lab, "d", *blocks, keys=f'stream.tlast = "{tlast}"')
    prepared = Prepared(lab, "d", "cycles_per_image=100000")
    accelerator = prepared.flash(simulator, connected)
    for batch in (1, draw.randint(1, min(30, accelerator.capacity))):
        assert echoes(prepared, accelerator, batch)


@pytest.mark.parametrize("tlast", ["batch", "image"])
def test_descriptors_carry_more_than_the_length_register_and_need_no_processor(
    lab, simulator, connected, tlast
):
    write_echo_data(lab, values=40_000, images=5)
    add_echo(lab, "d", SCATTER_GATHER, keys=f'stream.tlast = "{tlast}"')
    prepared = Prepared(lab, "d", "cycles_per_image=1000000")
    accelerator = prepared.flash(simulator, connected)
    assert echoes(prepared, accelerator, 5)
    assert not accelerator.serves_each_image


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["simulation.tlast=image"], r'after 48 bytes, not \d+(.|\n)*set .*`tlast = "image"`'),
        (["stream.outputs=52"], "after 48 bytes, not 52"),
        (["stream.outputs=44"], "No TLAST came with the last of the 44 bytes"),
    ],
)
def test_a_misplaced_tlast_is_named_and_needs_no_reboot(
    echo, simulator, connected, settings, message
):
    echo.write("few.py", "def infer(images):\n    return images[:, :40].astype(int)\n")
    add_echo(echo, "d", SCATTER_GATHER)
    built = Prepared(echo, "d", *(each for each in settings if each.startswith("simulation")))
    built.teach(simulator)
    declared = Prepared(echo, "d", "golden=few.py:infer", "stream.outputs=48", *settings)
    accelerator = FlashedDesign(connected, declared.design)
    with pytest.raises(DesignError, match=message):
        accelerator.infer(built.pixels)
    healthy = Prepared(echo, "d")
    assert echoes(healthy, healthy.flash(simulator, connected))


def test_a_hwh_of_another_build_is_noticed(echo, simulator, connected):
    add_echo(echo, "d", SCATTER_GATHER)
    Prepared(echo, "d").teach(simulator)
    (echo.path / "d.hwh").write_bytes(stand_in_handoff([axi_dma(32, 32)]))
    with pytest.raises(DesignError, match="disagree on whether it has scatter-gather"):
        FlashedDesign(connected, Prepared(echo, "d").design)


@pytest.mark.parametrize(
    ("blocks", "names"), [([SCATTER_GATHER], ()), (pair(), ("tx", "rx"))], ids=["sg", "pair"]
)
def test_a_python_driver_on_either_form(echo, simulator, connected, blocks, names):
    add_echo(echo, "d", *blocks, driver=pynq_driver(*names))
    prepared = Prepared(echo, "d")
    accelerator = prepared.flash(simulator, connected)
    assert echoes(prepared, accelerator)
    assert accelerator.paced_fps  # so the DMAs' models carried the data


@pytest.mark.long
def test_descriptors_above_4_gib_in_little_memory_and_a_hang(echo):
    high = ((0x8_0000_0000, 0x8_7FFF_FFFF),)
    for name, bits in (("wide", 40), ("narrow", 32)):
        blocks = pair(1, 1, c_addr_width=bits)
        add_echo(echo, name, *(dataclasses.replace(block, reach=high) for block in blocks))
    memory = {"cma_address": high[0][0], "cma_mib": 1}
    with own_board(simulator=memory, faults=["dma-hang"]) as (simulator, board):
        with pytest.raises(DesignError, match="outside what the design's DMA can reach"):
            Prepared(echo, "narrow").flash(simulator, board)
        prepared = Prepared(echo, "wide", "timeout_s=0.2")
        accelerator = prepared.flash(simulator, board)
        assert echoes(prepared, accelerator, 200)
        with pytest.raises(HangError, match=r"send channel is busy.*receive channel busy"):
            accelerator.infer(prepared.pixels, batch=20)
        with pytest.raises(RebootNeededError):
            prepared.flash(simulator, board)


TWO_INPUTS = [SCATTER_GATHER, axi_dma(32, None, name="second")]


@pytest.mark.parametrize(
    ("blocks", "keys", "message"),
    [
        (TWO_INPUTS, "", r'send are: axi_dma_0, second\.(.|\n)*several inputs.*kind = "python"'),
        ([*pair(), axi_dma(None, 8, name="tap")], "", "receive are: rx, tap"),
        (pair()[:1], "", r'receive are: none(.|\n)*kind = "python"'),
        (pair(), 'stream.dma = ["rx", "tx"]', "`stream.dma` is rx and tx"),
        ([*pair(), Block("core")], 'stream.dma = "core"', "core, which is no AXI DMA"),
        ([axi_dma(8, 8, c_include_sg=1, c_enable_multi_channel=1)], "", "multichannel"),
        ([axi_dma(8, 8, c_include_sg=1, c_micro_dma=1)], "", "micro DMA with scatter-gather"),
        ([axi_dma(8, 8, length_bits="many")], "", "c_sg_length_width of axi_dma_0 is 'many'"),
    ],
)
def test_what_cannot_be_driven_is_refused_with_the_way_out(echo, blocks, keys, message):
    add_echo(echo, "d", *blocks, keys=keys)
    with pytest.raises(UsageError, match=message):
        Prepared(echo, "d")


def test_a_descriptor_port_that_reaches_no_memory_is_refused(echo):
    span = b'<MEMRANGE INSTANCE="zynq_ps" '
    hwh = stand_in_handoff([SCATTER_GATHER]).replace(span, span + b'MASTERBUSINTERFACE="M_AXI" ')
    add_echo(echo, "d", hwh=hwh)
    with pytest.raises(UsageError, match="M_AXI_SG of axi_dma_0 reaches no memory"):
        Prepared(echo, "d")


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ('stream.dma = "axi_dma_0"', ["axi_dma_0"]),
        ('stream.dma = ["second", "axi_dma_0"]', ["second", "axi_dma_0"]),
        ('setup = "echo.py:infer"', ["axi_dma_0"]),
    ],
)
def test_a_choice_of_dmas(echo, keys, names):
    add_echo(echo, "d", *TWO_INPUTS, keys=keys)
    assert [dma.name for dma in Prepared(echo, "d").design.dmas] == names


def test_a_one_way_dma_in_another_hierarchy_is_left_alone(echo):
    add_echo(echo, "d", SCATTER_GATHER, axi_dma(None, 8, name="monitor/tap"))
    assert [dma.name for dma in Prepared(echo, "d").design.dmas] == ["axi_dma_0"]
