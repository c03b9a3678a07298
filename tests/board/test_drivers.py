"""Each kind of design, through SSH and the agent, on the simulated board."""

from contextlib import closing, contextmanager

import numpy as np
import pytest

from harness.agent.protocol import SIMULATOR_FOLDER
from harness.board.connection import BoardConnection
from harness.config.board import BoardConfig
from harness.designs.stand_in import Block, axi_dma, finn_dmas, stand_in_bitstream, stand_in_handoff
from harness.errors import DesignError, RigError, UsageError
from harness.sim.process import SimulatedBoard
from tests.support.board_state import cma_taken, free_cma_bytes
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.designs import Prepared
from tests.support.labs import SMALL_SHAPE
from tests.support.networks import Builder

FITTING = io_shape_dict("UINT8", SMALL_SHAPE, 3, "UINT8", 5, 1)


@pytest.fixture
def agreeing(lab, simulator, connected):
    def run(name, *settings):
        prepared = Prepared(lab, name, "cycles_per_image=5000", *settings)
        accelerator = prepared.flash(simulator, connected)
        outputs = accelerator.infer(prepared.pixels)
        assert len(np.unique(outputs, axis=0)) > 1
        assert prepared.mismatches(outputs) == 0
        return accelerator, outputs

    return run


@contextmanager
def own_board(**config):
    simulator = SimulatedBoard("own", BoardConfig(simulated=True, **config))
    try:
        with closing(BoardConnection("own", simulator.address)) as board:
            yield simulator, board
    finally:
        simulator.stop()


def fabric_kind(accelerator):
    return accelerator.board.read_file(f"{SIMULATOR_FOLDER}/fabric_kind")


def write_axi_build(lab, *blocks):
    (lab.path / "top.bit").write_bytes(stand_in_bitstream(str(lab.path).encode()))
    (lab.path / "top.hwh").write_bytes(stand_in_handoff(blocks))
    return "bitstream=top.bit"


def test_finn_emits_the_popcount_and_the_custom_design_the_dot_product(agreeing):
    (accelerator, popcounts), (_, dot_products) = agreeing("finn"), agreeing("dma")
    assert np.array_equal(2 * popcounts - 48, dot_products)
    assert accelerator.fabric == "XNOR engine" and fabric_kind(accelerator) == "engine"
    assert np.array_equal(agreeing("finn", "scores=dot")[1], dot_products)


@pytest.mark.parametrize(
    "entries",
    [
        io_shape_dict("UINT8", SMALL_SHAPE, 1, "UINT6", 5, 5),
        io_shape_dict("UINT8", (3, 12, 12), 4, "INT24", 5, 1),
        io_shape_dict("INT12", (432,), 9, "INT16", 8, 4),
        io_shape_dict("UINT8", SMALL_SHAPE, 3, "UINT8", 1, 1),
        io_shape_dict("FLOAT32", SMALL_SHAPE, 3, "FLOAT32", 5, 1),
    ],
    ids=["odd width", "NCHW", "flat, with padding scores", "class", "floats"],
)
def test_finns_types_and_foldings(lab, agreeing, entries):
    write_deploy(lab.path / "deploy", entries)
    assert agreeing("finn", "package=deploy")[1].shape[1:] == entries["oshape_normal"][1:]


@pytest.mark.parametrize(
    ("name", "values"), [("BIPOLAR", [-1, 1]), ("TERNARY", [-1, 0, 1]), ("UINT2", [0, 3])]
)
def test_inputs_narrower_than_a_byte(lab, agreeing, name, values):
    random = np.random.RandomState(0)
    np.savez(lab.path / "data.npz", images=random.choice(values, (50, 30)).astype(np.int8))
    net = Builder([1, 30]).then("MatMul", random.choice([-1.0, 1.0], (30, 16))).then("Add", 0.5)
    net.then("BipolarQuant", 1.0).then("MatMul", random.choice([-1.0, 1.0], (16, 4))).save(
        lab.path / "small.onnx"
    )
    write_deploy(lab.path / "deploy", io_shape_dict(name, (30,), 10, "UINT5", 4, 2))
    assert agreeing("finn", "package=deploy")[0].fabric == "XNOR engine"


def test_a_model_with_a_score_beyond_the_datasets_classes(lab, agreeing):
    np.savez(lab.path / "data.npz", images=lab.images, labels=np.arange(300) % 4)
    assert agreeing("finn")[0].design.comparison.scores == 5


def test_any_other_model_runs_on_the_golden_answers(lab, agreeing):
    random = np.random.RandomState(0)
    net = Builder([1, 432]).then("Sub", 128.0).then("Quant", 64.0, 0.0, 2.0, signed=1, narrow=1)
    net.then(
        "MatMul", net.node("Quant", random.randn(432, 5), 0.37, 0.0, 3.0, signed=1, narrow=1)
    ).save(lab.path / "small.onnx")
    accelerator, outputs = agreeing("finn")
    assert accelerator.fabric.startswith("golden answers")
    assert fabric_kind(accelerator) == "golden answers"
    unseen = lab.images[:5, ::-1]
    assert np.array_equal(
        accelerator.infer(unseen), accelerator.design.golden.reference.infer(unseen).scores
    )
    assert np.gcd.reduce(outputs.ravel()) == 1  # integer codes, with both scales left out


def test_runtime_and_external_weights(lab, agreeing):
    blocks = [Block("StreamingDataflowPartition_1"), Block("idma1")]
    deploy = write_deploy(
        lab.path / "deploy",
        FITTING,
        blocks=blocks,
        number_of_external_weights=1,
        external_weights_input_shapes={"idma1": (1, 3, 4, 27)},
    )
    (deploy / "driver/runtime_weights/1_0_MVAU_hls_0.dat").write_text("deadbeef\n00000001\n7f\n")
    np.save(deploy / "driver/runtime_weights/idma1.npy", np.arange(200, dtype=np.uint8))
    interface = agreeing("finn", "package=deploy")[0].design.interface
    assert interface.runtime_weights[0].content.hex() == "efbeadde010000007f000000"
    assert interface.weight_streams[0].repeats == 12


def test_buffers_above_4_gib_and_in_little_cma(lab):
    with own_board(simulator={"cma_address": 0x8_0000_0000, "cma_mib": 1}) as (simulator, board):
        reach = {"reach": ((0x8_0000_0000, 0x8_7FFF_FFFF),)}
        hwh = stand_in_handoff([Block(**vars(block) | reach) for block in finn_dmas(24, 8)])
        write_deploy(lab.path / "deploy", FITTING, hwh=hwh)
        axi = write_axi_build(lab, Block(**vars(axi_dma(8, 16)) | reach))
        for prepared in (Prepared(lab, "finn", "package=deploy"), Prepared(lab, "dma", axi)):
            accelerator = prepared.flash(simulator, board)
            assert accelerator.largest_batch == (1 << 20) // 8 // 432
            assert prepared.mismatches(accelerator.infer(prepared.pixels)) == 0
        with pytest.raises(
            DesignError, match="0x800000000, outside what the design's DMA can reach"
        ):
            Prepared(lab, "finn").flash(simulator, board).infer(lab.images)


def test_batch_and_fps_are_the_same_with_4_mib_of_cma_free(lab):
    def measured(**simulator):
        with own_board(simulator=simulator) as (simulator, board):
            prepared = Prepared(lab, "finn", "cycles_per_image=1000")
            accelerator = prepared.flash(simulator, board)
            batch = min(accelerator.capacity, accelerator.batch_time.stream_batch(0.05))
            (row,) = accelerator.stream(prepared.pixels, batch, lambda _: None, count=batch).rows
            fps = batch / (row["ended"] - row["began"])
            return board.identity.free_cma_bytes, accelerator.capacity, batch, fps

    (free, capacity, batch, fps), short = measured(), measured(cma_free_mib=4)
    assert (free, short[0]) == (512 << 20, 4 << 20)
    assert batch * 432 > 1 << 20  # more than a quarter of what is shown as free
    assert short[1:] == (capacity, pytest.approx(batch, rel=0.01), pytest.approx(fps, rel=0.001))


def test_the_largest_batch_is_what_could_be_allocated_and_stays_so(lab):
    prepared = Prepared(lab, "finn", "cycles_per_image=5000")
    with own_board(simulator={"cma_mib": 1}) as (simulator, board), cma_taken(simulator, 896 << 10):
        accelerator = prepared.flash(simulator, board)
        assert accelerator.capacity == (128 << 10) // 432 // 4
        with cma_taken(simulator, free_cma_bytes(simulator)):
            for batch in (1, accelerator.capacity):
                assert prepared.mismatches(accelerator.infer(prepared.pixels, batch=batch)) == 0


def test_a_full_cma_pool_is_the_rigs_trouble(lab):
    with (
        own_board(simulator={"cma_mib": 1}) as (simulator, board),
        cma_taken(simulator, 1 << 20),
        pytest.raises(RigError, match="has no 432 bytes of contiguous memory"),
    ):
        Prepared(lab, "finn").flash(simulator, board)


def test_small_buffers_on_a_board_with_4_gib(lab):
    hwh = stand_in_handoff(finn_dmas(24, 8)).replace(b"xczu7ev", b"xczu9eg")
    write_deploy(lab.path / "deploy", FITTING, hwh=hwh, part="xczu9eg")
    prepared = Prepared(lab, "finn", "package=deploy")
    with own_board(part="xczu9eg") as (simulator, board):
        assert prepared.mismatches(prepared.flash(simulator, board).infer(prepared.pixels[:1])) == 0


def test_the_dmas_largest_transfer_bounds_the_batch(lab, agreeing):
    accelerator, _ = agreeing("dma", write_axi_build(lab, axi_dma(64, 16, length_bits=14)))
    assert accelerator.largest_batch == 16383 // 432
    with pytest.raises(UsageError, match="Use 1 to 37"):
        accelerator.infer(lab.images, batch=38)


@pytest.mark.parametrize(
    "settings",
    [
        ["stream.tlast=image"],
        ["stream.layout=chw", "stream.outputs=6"],
        ["stream.input_per_beat=3", "stream.output_per_beat=1"],
    ],
)
def test_axi_stream_conventions(lab, agreeing, settings):
    agreeing("dma", write_axi_build(lab, axi_dma(32, 32)), *settings)


def test_tlast_after_each_image_where_none_was_declared(agreeing):
    with pytest.raises(DesignError, match='tlast = "image"'):
        agreeing("dma", "simulation.tlast=image")


def test_the_id_register(agreeing):
    pin = 'id_register={ip="build_id", offset=8, value=0x20270102}'
    agreeing("dma", pin)
    with pytest.raises(
        DesignError, match=r"build_id\+0x8 reads 0x20270101, and `id_register` expects 0x20270102"
    ):
        agreeing("dma", pin, "simulation.id_value=0x20270101")


def test_a_setup_hook_that_fails_is_the_designs_failure(lab, agreeing):
    lab.write(
        "hooks.py",
        "from values import NAME\ndef go(overlay):\n    print('noise')\n    "
        "getattr(overlay, NAME)\n",
    )
    lab.write("values.py", "NAME = 'absent'")
    with pytest.raises(
        DesignError, match=r"raised AttributeError at hooks.py:4: Could not find IP .* absent"
    ):
        agreeing("dma", "setup=hooks.py:go")
    lab.write("values.py", "NAME = 'axi_dma_0'")
    agreeing("dma", "setup=hooks.py:go")


DMA_DRIVER = """
import pynq

class Driver:
    max_batch = 64

    def __init__(self, overlay):
        self.dma = overlay.axi_dma_0

    def infer(self, images):
        source, target = pynq.allocate(images.shape, "u1"), pynq.allocate((len(images), 5), "i2")
        source[:] = images
        self.dma.recvchannel.transfer(target)
        self.dma.sendchannel.transfer(source)
        self.dma.sendchannel.wait()
        self.dma.recvchannel.wait()
        return target.copy()
"""


@pytest.fixture
def driven(lab, agreeing):
    lab.add('[designs.own]\nkind = "python"\nmodel = "small.onnx"\ndriver = "driver.py:Driver"\n')

    def run(source, *settings):
        lab.write("driver.py", source)
        return agreeing("own", *settings)

    return run


def test_a_python_driver_on_pynqs_dma(driven):
    assert driven(DMA_DRIVER)[0].largest_batch == 64


def test_a_python_driver_with_answers_of_the_wrong_shape(driven):
    with pytest.raises(DesignError, match=r"returned the shape \(1, 4\), not \(1, 5\)"):
        driven(DMA_DRIVER.replace("target.copy()", "target[:, :4].copy()"))


def test_sending_with_no_receiver_hangs_and_is_noticed(driven):
    receive = "        self.dma.recvchannel.transfer(target)\n"
    late = DMA_DRIVER.replace(receive, "").replace(
        "sendchannel.wait()\n", f"sendchannel.wait()\n{receive}"
    )
    with pytest.raises(DesignError, match=r"hung.*has not returned from infer"):
        driven(late, "timeout_s=0.5")
