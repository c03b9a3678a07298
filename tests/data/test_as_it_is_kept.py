"""Arrays, IDX, CIFAR's batches, rows and loose images, and inputs in other layouts."""

import gzip
import io
import json
import pickle
import struct

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness.data.choose import open_dataset
from harness.errors import UsageError
from tests.data.test_as_people_have_it import MakesAFolder
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.designs import Prepared
from tests.support.gtsrb import encoded, write_folder, write_zip

RANDOM = np.random.RandomState(0)
GREY = RANDOM.randint(100, 256, (5, 6, 6), np.uint8)
COLOUR = RANDOM.randint(0, 256, (5, 32, 32, 3), np.uint8)
PLANES = COLOUR.transpose(0, 3, 1, 2).reshape(5, -1)
LABELS = np.array([2, 0, 1, 1, 2], np.uint8)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def idx(array):
    return struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def rows(*columns, header=""):
    lines = (",".join(map(str, row)) for row in np.column_stack(columns).tolist())
    return "\n".join([header, *lines]).encode()


def read(path):
    return open_dataset(str(path), synthetic_by_default=False)


def inputs_of(dataset):
    return np.stack([dataset.original(index).image for index in range(len(dataset))])


FLAT = GREY.reshape(5, -1)
MNIST = {
    "raw/t10k-images-idx3-ubyte.gz": gzip.compress(idx(GREY)),
    "raw/t10k-images-idx3-ubyte": idx(GREY),
    "raw/t10k-labels-idx1-ubyte.gz": gzip.compress(idx(LABELS)),
    "raw/train-images-idx3-ubyte": idx(GREY[::-1]),
    "raw/train-labels-idx1-ubyte": idx(LABELS[::-1]),
}
CIFAR = {
    "test_batch": pickle.dumps({b"data": PLANES, b"labels": LABELS.tolist()}, 2),
    "data_batch_1": b"other",
    "batches.meta": pickle.dumps({"label_names": ["ant", "bee", "cat"]}),
}
CIFAR_100 = {"data": PLANES, "fine_labels": LABELS.tolist(), "coarse_labels": [0] * 5}
PIXEL_HEADINGS = ",".join(f"pixel{n}" for n in range(36))
# Each has its files, the one of them that can also be named, and the inputs that they hold.
LABELLED = {
    "two arrays": ({"X_test.npy": npy(GREY), "y_test.npy": npy(LABELS)}, "X_test.npy", GREY),
    "long names": (
        {"val_data_inputs_5.npy": npy(FLAT), "val_data_outputs_5.npy": npy(LABELS / 1)},
        "val_data_inputs_5.npy",
        FLAT,
    ),
    "column order": ({"x.npy": npy(np.asfortranarray(GREY)), "y.npy": npy(LABELS)}, "x.npy", GREY),
    "idx": (MNIST, "raw/t10k-images-idx3-ubyte.gz", GREY),
    "cifar-10": (CIFAR, "test_batch", COLOUR),
    "cifar-100": ({"test": pickle.dumps(CIFAR_100), "train": b"other"}, "test", COLOUR),
    "binary": ({"test_batch.bin": np.c_[LABELS, PLANES].tobytes()}, "test_batch.bin", COLOUR),
    "label first": ({"a_test.csv": rows(LABELS, FLAT), "a_train.csv": b"1"}, "a_test.csv", FLAT),
    "label last": ({"test.csv": rows(FLAT, LABELS)}, "test.csv", FLAT),
    "header": ({"a.csv": rows(FLAT, LABELS, header=f"{PIXEL_HEADINGS},Class")}, "a.csv", FLAT),
}


@pytest.mark.parametrize("form", LABELLED)
def test_a_labelled_set_as_a_folder_a_zip_or_its_file(tmp_path, form):
    files, name, inputs = LABELLED[form]
    folder = write_folder(tmp_path / "set", files)
    for path in (folder, write_zip(tmp_path / "set.zip", files), folder / name):
        dataset = read(path)
        assert np.array_equal(inputs_of(dataset).reshape(inputs.shape), inputs)
        assert inputs_of(dataset).dtype == np.uint8
        assert dataset.labels.tolist() == dataset.targets.tolist() == LABELS.tolist()
    assert form != "cifar-10" or dataset.class_names == ("ant", "bee", "cat")


@pytest.mark.parametrize(
    "arrays",
    [
        {"x_train": GREY[::-1], "y_train": LABELS[::-1], "x_test": GREY, "y_test": LABELS},
        {"val_images": GREY[:2], "test_images": GREY, "test_labels": LABELS[:, None]},
        {"arr_0": GREY, "arr_1": LABELS},
        {"data": GREY, "target": LABELS, "target_names": ["c", "b", "a"]},
        {"testX": GREY, "testY": np.eye(3)[LABELS]},
        {"spectra": GREY, "labels": np.array(["ant", "bee", "cat"])[LABELS]},
    ],
    ids=" ".join,
)
def test_an_npz_under_its_usual_keys(tmp_path, arrays):
    dataset = read(write_folder(tmp_path, {"set.npz": npz(**arrays)}))
    assert np.array_equal(inputs_of(dataset)[..., 0], GREY)
    assert dataset.labels.tolist() == LABELS.tolist()


def test_evaluate_takes_each_form(lab, harness, monkeypatch):
    monkeypatch.chdir(lab.path)
    lab.add('[designs.d]\nkind = "axi-dma"\ngolden = "ref.py:infer"\n')
    lab.write("ref.py", "def infer(images):\n    return [1] * len(images)\n")
    loose = {f"loose/{n:05}.png": encoded(image, ".png") for n, image in enumerate(COLOUR)}
    write_folder(lab.path, MNIST | CIFAR | loose | {"x.npy": npy(GREY)})
    write_folder(lab.path, {"rows.csv": rows(LABELS, FLAT), "bare.csv": rows(FLAT)})
    write_zip(lab.path / "loose.zip", loose)
    labelled = ["raw", "raw/t10k-images-idx3-ubyte.gz", "test_batch", "rows.csv"]
    for name in [*labelled, "x.npy", "loose", "loose.zip", "bare.csv"]:
        found = json.loads(harness("evaluate", "d", "--dataset", name, "--json").out)
        assert (found["images"], found["correct"]) == (5, 2 if name in labelled else None), name


@pytest.mark.parametrize("targets", [LABELS + 0.5, LABELS * 10.0, GREY / 255, FLAT[:, :4]])
def test_targets_that_are_no_classes_go_along_and_give_no_accuracy(tmp_path, targets):
    np.savez(tmp_path / "set.npz", inputs=GREY, targets=targets)
    dataset = read(tmp_path / "set.npz")
    assert not dataset.labelled and dataset.accuracy_of(LABELS) is None
    part = dataset.subset(3).select([0, 2])
    assert np.array_equal(part.targets, targets[list(map(int, part.names))])
    np.savez(tmp_path / "other.npz", inputs=GREY, targets=targets[::-1])
    np.savez(tmp_path / "none.npz", inputs=GREY)
    other, none = read(tmp_path / "other.npz"), read(tmp_path / "none.npz")
    assert none.targets is None and len({dataset.sha256, other.sha256, none.sha256}) == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("test_batch", pickle.dumps({"data": MakesAFolder()}), r"would call \w+\.mkdir"),
        ("x.npy", npy(np.array([MakesAFolder()])), "Python objects"),
        ("x.npy", npy(GREY) * 2, "goes on after its array"),
        ("images-idx3-ubyte.gz", gzip.compress(idx(GREY))[:-9], "cannot be read"),
        ("set.h5", b"\x89HDF", "in no form of dataset"),
        ("cifar-10-python.tar.gz", gzip.compress(b"x"), "Unpack it"),
        ("a.csv", b"1,200,0\n2,300,1\n", "column 1 or 3 could hold either"),
        ("a.csv", b"0,1,2\n200,300,400\n", "line 1 counts from 0"),
        ("a.csv", b"label,a,b\n0,n/a,2\n1,3,4\n", "line 2: 'n/a' is not a plain number"),
        ("a.csv", b"0,n/a,200\n1,300,400\n", "line 1: 'n/a' is not a plain number"),
        ("a.csv", b"name,a,b,label\nu,?,?,cat\nv,3,4,dog\n", r"line 2: '\?' is not a plain"),
        ("a.csv", b"u,?,2,cat\nv,3,4,cat\n", r"line 1: '\?' is not a plain"),
        ("a.csv", b"label,a,b\n0,,2\n1,3,4\n", "line 2 has 2 values"),
        ("a.csv", b"label;a;b\n0;1.234;2\n1;3;4\n", "line 2: '1.234' may have a decimal mark"),
        ("a.csv", b"name,a,b\nu,1,2\nv,3,4\nTotal,4,6\n", "line 4 sums up"),
        ("a.csv", "label,a\n0,1\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_file_is_refused(tmp_path, monkeypatch, name, content, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        read(write_folder(tmp_path, {name: content}) / name)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMeasured in May;;;\r\n;;;\r\nLabel;a;b;c\r\n1;0,5;-2;1,250\r\n\r\n0;3;40;5;\r\n",
        'sep=,\n,"label", "a", "b", "c"\n0,"1","0,5","-2","1,25"\n1,0,3,4e1,5\n',
        "\t\ta\tb\tc\tclass\n\t\t.5\t-2\t1.25\tdog\n\t\t3\t40\t5\tcat\n",
        "0,1,2,label\n0.5,-2,1.25,1.0\n3,40,5,0.0",
    ],
)
def test_rows_as_spreadsheets_save_them(tmp_path, text):
    dataset = read(write_folder(tmp_path, {"a.csv": text.encode()}) / "a.csv")
    assert inputs_of(dataset).tolist() == [[0.5, -2, 1.25], [3, 40, 5]]
    assert dataset.labels.tolist() == [1, 0]


def test_no_image_of_a_folder_is_left_out_in_silence(lab, harness, monkeypatch, caplog):
    monkeypatch.chdir(lab.path)
    png = encoded(COLOUR[0], ".png")

    def evaluate(name, more):
        write_folder(lab.path / name, {"0/a.png": png, "1/a.png": png} | more)
        printed = harness("evaluate", "dma", "--dataset", name)
        return printed.out + printed.err

    assert "2/a.gif is in no image format" in evaluate("gif", {"2/a.gif": b"GIF89a"})
    pages = cv2.imencodemulti(".tif", list(COLOUR))[1].tobytes()
    assert "b.tif holds several images" in evaluate("pages", {"1/b.tif": pages})
    assert "3 images" in evaluate("hidden", {"1/.b.png": png, ".old/a.png": png})
    assert "hidden folder .old" in caplog.text
    (lab.path / "hidden/2").symlink_to("unmounted")
    assert "2 is a link that leads nowhere" in evaluate("hidden", {})
    same, other = ({"1/a.png": encoded(image, ".png")} for image in COLOUR[:2])
    for files, phrase in ((same, "2 images"), (other, "different images of one name")):
        zipped = write_zip(lab.path / "copy.zip", files).read_bytes()
        assert phrase in evaluate("twice", {"copy.zip": zipped})


def test_a_zip_with_backslashes_keeps_its_classes(tmp_path):
    files = {f"set\\{name}\\a.png": encoded(COLOUR[0], ".png") for name in ("cat", "dog")}
    assert read(write_zip(tmp_path / "set.zip", files)).class_names == ("cat", "dog")


def add_design(lab, name, model_shape, stream_shape):
    """A FINN design whose four scores tell every order of its inputs apart. Returns its weights."""
    weights = np.random.RandomState(1).randint(-3, 4, (np.prod(model_shape), 4))
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 13]>'
        f"g (float{[1, *model_shape]} x) => (float[1, 4] y) {{ f = Flatten(x) y = MatMul(f, w) }}"
    )
    model.graph.initializer.append(numpy_helper.from_array(weights.astype(np.float32), "w"))
    onnx.save(model, lab.path / f"{name}.onnx")
    write_deploy(lab.path / name, io_shape_dict("UINT8", stream_shape, 1, "INT16", 4, 1))
    lab.add(f'[designs.{name}]\nkind = "finn"\npackage = "{name}"\nmodel = "{name}.onnx"\n')
    return weights


def prepared_with(lab, name, inputs):
    np.savez(lab.path / "data.npz", images=inputs)
    return Prepared(lab, name)


@pytest.mark.parametrize(("channels", "length"), [(1, 16), (2, 16), (3, 16), (4, 4)])
def test_a_signal_reaches_model_and_board_alike_from_each_layout(lab, channels, length):
    weights = add_design(lab, "d", (channels, length), (length, 1, channels))
    signals = np.random.RandomState(0).randint(0, 256, (8, length, channels), np.uint8)
    layouts = [signals, signals.swapaxes(1, 2)] if channels != length else []
    for inputs in (*layouts, signals[:, :, None]):
        prepared = prepared_with(lab, "d", inputs)
        assert prepared.design.pack(prepared.pixels) == signals.tobytes()
        expected = signals.swapaxes(1, 2).reshape(8, -1) @ weights
        assert np.array_equal(prepared.expected.scores, expected)


@pytest.mark.parametrize(
    ("given", "model", "stream", "message"),
    [
        ((48,), (3, 4, 4), (4, 4, 3), r"\(48,\) and the design takes \(4, 4, 3\)"),
        ((32,), (2, 16), (16, 1, 2), r"\(32,\) and the design takes \(2, 16\)"),
        ((4, 4), (4, 4), (4, 1, 4), r"\(4, 1, 4\), and the preprocessed images are \(4, 4, 1\)"),
    ],
)
def test_inputs_with_several_readings_are_refused(lab, given, model, stream, message):
    add_design(lab, "d", model, stream)
    with pytest.raises(UsageError, match=message):
        prepared_with(lab, "d", np.ones((8, *given), np.uint8))


@pytest.mark.long
def test_flat_rows_and_signals_pass_on_a_board(lab):
    add_design(lab, "flat", (1, 6, 6), (36,))
    add_design(lab, "signal", (2, 18), (18, 1, 2))
    write_folder(lab.path, {"rows.csv": rows(LABELS, FLAT), "x.npy": npy(FLAT.reshape(5, 18, 2))})
    for design, dataset in (("flat", "rows.csv"), ("signal", "x.npy")):
        run = lab.agreement("--design", design, "--dataset", dataset)
        assert (run.status, run.result(design)["mismatches"]) == (0, 0)
