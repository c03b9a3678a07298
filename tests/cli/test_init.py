"""`harness init`, from each kind of build that an owner may have."""

import shutil
import subprocess

import numpy as np
import pytest

from harness.designs.stand_in import Block, axi_dma, stand_in_bitstream, stand_in_handoff
from tests.support.builds import from_transcription, io_shape_dict, write_deploy
from tests.support.finn_stages import in_hardware
from tests.support.labs import SMALL_SHAPE
from tests.support.networks import Builder
from tests.support.new_labs import initialised
from tests.support.paths import SAMPLES, needs_shared

SHAPES = io_shape_dict("UINT8", SMALL_SHAPE, 3, "UINT8", 5, 1)
HLS4ML_RUN = "net_vivado_accelerator/project_1"
# It stands for what `hls_model.compile()` builds.
C_SIMULATION = """
void net_float(float *in, float *out) { for (int i = 0; i < 3; i++) out[i] = in[i] + in[3]; }
"""


@pytest.fixture
def init(harness, lab):
    """Each call makes a new lab, and what a run would refuse fails the test unless expected."""

    def run(*options, dataset="data.npz", runs=True):
        folder = lab.path / f"lab-{len(list(lab.path.glob('lab-*')))}"
        new = initialised(harness, folder, *options, "--dataset", lab.path / dataset)
        assert ("cannot run yet" not in new.text) == runs, new.text
        return new

    return run


@pytest.fixture
def model(lab):
    return ("--model", lab.path / "small.onnx")


def write_overlay(bitstream, blocks, hwh=None):
    hwh = hwh or bitstream.with_suffix(".hwh")
    for path in (bitstream, hwh):
        path.parent.mkdir(parents=True, exist_ok=True)
    bitstream.write_bytes(stand_in_bitstream(b"overlay"))
    hwh.write_bytes(stand_in_handoff(blocks))
    return bitstream


def write_hls4ml(folder, sent="float", received="float", bits=None):
    (folder / "firmware").mkdir(parents=True)
    (folder / "hls4ml_config.yml").write_text("Backend: VivadoAccelerator\n")
    (folder / "firmware/net_axi.h").write_text(
        "static const unsigned N_IN = 4;\nstatic const unsigned N_OUT = 3;\n"
        f"typedef {sent} T_in;\ntypedef {received} T_out;\n"
    )
    if bits:
        write_overlay(
            folder / f"{HLS4ML_RUN}.runs/impl_1/design_1_wrapper.bit",
            [axi_dma(bits, bits)],
            folder / f"{HLS4ML_RUN}.srcs/sources_1/bd/design_1/hw_handoff/design_1.hwh",
        )
    return folder


@pytest.fixture
def rows(lab):
    """A dataset for the hls4ml project, and its answers."""
    inputs = np.random.RandomState(0).randint(-2000, 2000, (50, 4)).astype(np.float32) / 1024
    answers = inputs[:, :3] + inputs[:, 3:]
    np.savez(lab.path / "rows.npz", x=inputs, y=answers.argmax(1))
    np.save(lab.path / "y_hls.npy", answers)
    return "rows.npz"


def test_finns_output_folder_before_and_after_it_has_a_bitstream(init, lab):
    stages = lab.path / "out/intermediate_models"
    stages.mkdir(parents=True)
    shutil.copy(lab.path / "small.onnx", stages / "my_own_step.onnx")
    in_hardware(stages / "my_hardware_step.onnx")

    early = init("--package", stages.parent)
    assert "rehearses on a stand-in" in early.text and early.config.package is None

    deploy = write_deploy(stages.parent / "deploy", SHAPES)
    for named in (deploy, stages.parent):
        config = init("--package", named).config
        assert (config.package.resolve(), config.model.name) == (deploy, "my_own_step.onnx")
        assert config.stages.resolve() == stages


def test_a_package_with_no_bitstream_is_rehearsed_with_its_drivers_type(init, lab, model):
    deploy = write_deploy(lab.path / "deploy", io_shape_dict("UINT9", SMALL_SHAPE, 1, "INT8", 5, 1))
    (deploy / "bitfile/finn-accel.bit").unlink()
    assert init("--package", deploy, *model).config.stream.input == "UINT9"


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64, np.float32, np.float64])
def test_a_model_alone_is_rehearsed_on_data_of_any_type(init, lab, model, dtype):
    np.save(lab.path / "x.npy", (lab.images[:20] // 2).astype(dtype))
    assert init(*model, dataset="x.npy").name == "rehearsal"


def test_one_of_several_builds(harness, init, lab, model):
    deploy = write_deploy(lab.path / "deploy", SHAPES)
    slow = deploy / "bitfile/slow.bit"
    slow.write_bytes(stand_in_bitstream(b"slow"))
    shutil.copy(deploy / "bitfile/finn-accel.hwh", slow.with_suffix(".hwh"))
    refused = harness("init", lab.path / "none", "--package", deploy, *model)
    assert refused.status == 4 and "--bitstream" in refused.err and str(slow) in refused.err
    assert init("--package", deploy, "--bitstream", slow, *model).config.bitstream.samefile(slow)


@pytest.mark.parametrize(
    ("blocks", "names"),
    [
        ([axi_dma(32, 16, name="both")], ("both",)),
        ([axi_dma(None, 16, name="back"), axi_dma(32, None, name="forth")], ("forth", "back")),
    ],
)
def test_a_plain_bitstream_gets_its_dmas(init, lab, model, blocks, names):
    new = init("--bitstream", write_overlay(lab.path / "top.bit", blocks), *model)
    assert new.config.stream.dma == names
    assert "input stream has 32 bits, and the output stream 16" in new.text


@pytest.mark.parametrize(
    ("blocks", "has_model", "asked"),
    [
        ([axi_dma(32, 16)], False, "Fill in the reference"),
        ([axi_dma(32, 16, name=name) for name in "ab"], True, "name their DMA with `stream.dma`"),
        ([Block("core_0")], True, "fill in `driver`"),
    ],
)
def test_what_the_hwh_does_not_settle_is_asked_for(init, lab, model, blocks, has_model, asked):
    options = ("--bitstream", write_overlay(lab.path / "top.bit", blocks))
    assert asked in init(*options, *(model if has_model else ()), runs=False).text


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("ap_fixed<16, 6>", "ap_fixed<16,6>"),
        ("fixed<16,6,RND,SAT,0>", "ap_fixed<16,6,AP_RND,AP_SAT>"),
        ("ap_uint<8>", "UINT8"),
    ],
)
def test_an_hls4ml_project_has_its_types_in_its_header(init, lab, rows, written, expected):
    project = write_hls4ml(lab.path / "prj", "float", written)
    new = init("--package", project, dataset=rows, runs=False)
    assert (new.config.stream.input, new.config.stream.output) == ("FLOAT32", expected)
    assert "rehearses on a stand-in" in new.text and "bash build_lib.sh" in new.text


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("cc"), reason="There is no C compiler.")
@pytest.mark.parametrize(("name", "bits"), [("float", 32), ("ap_fixed<16,6>", 16)])
def test_an_hls4ml_project_is_held_to_its_own_c_simulation(init, lab, rows, name, bits):
    project = write_hls4ml(lab.path / "prj", name, name, bits)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", project / "firmware/net-1a2b.so"]
    subprocess.run(command, input=C_SIMULATION, text=True, check=True, timeout=60)
    np.save(lab.path / "long.npy", np.zeros((8, 6), np.float32))
    assert "takes 4 values" in init("--package", project, dataset="long.npy", runs=False).text
    new = init("--package", project, dataset=rows)
    assert new.config.bitstream.resolve().name == "design_1_wrapper.bit"
    result = new.measure()
    assert (result.accuracy, result.mismatches) == (1, 0)


def test_hls4mls_package_for_the_board(init, lab, rows):
    package = write_overlay(lab.path / "package/hls4ml_nn.bit", [axi_dma(32, 32)]).parent
    (package / "axi_stream_driver.py").touch()
    assert "Fill in `golden`" in init("--package", package, dataset=rows, runs=False).text
    new = init("--package", package, "--golden", lab.path / "y_hls.npy", dataset=rows)
    assert new.config.stream.input == "FLOAT32" and "only suggested" in new.text


def test_paths_with_odd_characters_and_the_shipped_designs_take_a_dataset(
    harness, init, lab, model
):
    odd = 'my "data" é ${HOME}.npz'
    shutil.copy(lab.path / "data.npz", lab.path / odd)
    assert len(init(*model, dataset=odd).dataset) == len(init(dataset=odd).dataset) == 300


def test_what_cannot_be_read_is_refused_and_nothing_is_written(harness, lab, model):
    lone = lab.write("lone.bit", "")
    lone.write_bytes(stand_in_bitstream(b""))
    finn = write_deploy(lab.path / "deploy", SHAPES)
    alveo = lab.write("alveo/bitfile/finn-accel.xclbin", "").parent.parent
    for options, cause in [
        (("--bitstream", lone), "has no lone.hwh"),
        (("--bitstream", lab.path / "data.npz"), "does not start with a .bit header"),
        (("--bitstream", finn / "bitfile/finn-accel.bit"), "with --package"),
        (("--package", finn), "has no intermediate_models"),
        (("--package", alveo, *model), "is an .xclbin"),
        (("--package", write_hls4ml(lab.path / "double", "double")), "the type double"),
        (("--package", lab.write("plain/hls4ml_config.yml", "").parent), "VivadoAccelerator"),
        (("--model", lab.path / "missing.onnx"), "does not exist"),
        ((*model, "--dataset", lab.path / "missing.npz"), "does not exist"),
        (("--golden", "ref.py:infer"), "belongs to a build"),
    ]:
        refused = harness("init", lab.path / "new", *options)
        assert refused.status == 4 and cause in " ".join(refused.err.split()), options
        assert not (lab.path / "new").exists()


@needs_shared
@pytest.mark.parametrize(
    ("sample", "hwh", "part", "shape", "refusal"),
    [
        ("zcu104_eeg_a", "finn-accel.hwh", "xczu7ev-ffvc1156-2-e", (25, 992, 1), None),
        ("zybo_mnist", "resizer.hwh", "7z020clg400", (784,), None),
        ("ultra96_facile", "finn-accel.hwh", "xczu3eg-sbva484-1-e", (14,), "is 8 bits wide"),
    ],
)
def test_real_finn_builds(init, lab, sample, hwh, part, shape, refusal):
    folder = SAMPLES / "finn" / sample
    entries = from_transcription(folder / "io_shape_dict.json")
    deploy = write_deploy(lab.path / "deploy", entries, hwh=(folder / hwh).read_bytes(), part=part)
    bits, signed = int(entries["idt"][-1]), int(entries["idt"][0] == "I")
    net = Builder([1, *shape]).then("Quant", 0.5, 0.0, float(bits), signed=signed, narrow=0)
    net.then("Flatten").then("MatMul", np.ones((np.prod(shape), 1)))
    np.save(lab.path / "x.npy", np.ones((4, *entries["ishape_normal"][1:]), np.int16))
    options = ("--package", deploy, "--model", net.save(lab.path / "m.onnx"))
    new = init(*options, dataset="x.npy", runs=not refusal)
    assert np.ptp(new.config.input_range) == 0.5 * (2**bits - 1)
    assert (refusal or "") in new.text
    assert (f'part = "{part}"' in new.boards_file.read_text()) == (sample != "zcu104_eeg_a")


@needs_shared
def test_a_real_hwh_with_two_dmas(init, lab, model):
    bitstream = write_overlay(lab.path / "top.bit", [])
    shutil.copyfile(SAMPLES / "axi_dma/zcu104/imported_design.hwh", lab.path / "top.hwh")
    new = init("--bitstream", bitstream, *model)
    assert new.config.stream.dma[0].endswith("console_io") and "Check `stream.dma`" in new.text
