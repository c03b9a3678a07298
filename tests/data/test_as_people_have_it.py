"""Other file forms of the same images, and input that is damaged or past a limit."""

import gzip
import io
import os
import pickle
import resource
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from harness.data.choose import open_dataset
from harness.data.preprocess import BuiltIn
from harness.errors import UsageError
from tests.support.gtsrb import write_zip

PREPROCESS = BuiltIn((32, 32), clahe=True, channels=3)
GREY = np.random.RandomState(0).randint(0, 256, (40, 36), np.uint8)
FEW_COLOURS = np.random.RandomState(0).randint(0, 256, (16, 3), np.uint8)[GREY % 16]


def saved(image, form="PNG", **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def pixels_of(path):
    return open_dataset(str(path), synthetic_by_default=False).pixels(PREPROCESS, cache=False)


def by_opencv(suffix, image):
    return cv2.imencode(suffix, image[..., ::-1])[1].tobytes()


@pytest.mark.parametrize(
    ("plain", "name", "content"),
    [
        (np.dstack([GREY] * 3), "grey.png", saved(Image.fromarray(GREY))),
        (np.dstack([GREY] * 3), "grey.pgm", saved(Image.fromarray(GREY), "PPM")),
        (np.dstack([GREY] * 3), "grey16.png", saved(Image.fromarray(GREY * np.uint16(257)))),
        (FEW_COLOURS, "palette.png", saved(Image.fromarray(FEW_COLOURS).quantize(16))),
        (FEW_COLOURS, "alpha.PNG", saved(Image.fromarray(FEW_COLOURS).convert("RGBA"))),
        (FEW_COLOURS, "deep.png", by_opencv(".png", FEW_COLOURS * np.uint16(257))),
        (FEW_COLOURS, "deep.ppm", by_opencv(".ppm", FEW_COLOURS * np.uint16(257))),
        (FEW_COLOURS, "deep.tif", by_opencv(".tif", FEW_COLOURS * np.uint16(257))),
        (FEW_COLOURS, "comment.ppm", b"P6\n# by an editor\n36 40\n255\n" + FEW_COLOURS.tobytes()),
        (FEW_COLOURS, "resized.bmp", by_opencv(".bmp", cv2.resize(FEW_COLOURS, (32, 32)))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_colour_form_gives_the_same_pixels(tmp_path, plain, name, content):
    litter = {"0/Thumbs.db": b"x", "0/desktop.ini": b"x", "0/._a.png": b"x", "0/.DS_Store": b"x"}
    files = {
        "0/a.png": saved(Image.fromarray(plain)),
        f"1/{name}": content,
        "__MACOSX/0/a.png": b"x",
    }
    clean, other = pixels_of(write_zip(tmp_path / "set.zip", files | litter))
    assert np.array_equal(clean, other)


@pytest.mark.parametrize("form", ["PNG", "JPEG", "PPM", "BMP"])
def test_a_cut_image_is_named(tmp_path, form):
    content = saved(Image.fromarray(FEW_COLOURS), form)
    path = write_zip(tmp_path / "set.zip", {f"0/a.{form}": content[: len(content) * 3 // 4]})
    with pytest.raises(UsageError, match=rf"0/a\.{form} is damaged"):
        pixels_of(path)


UDACITY = {
    "features": np.random.RandomState(0).randint(0, 256, (4, 32, 32, 3), np.uint8),
    "labels": np.array([0, 42, 7, 7], np.uint8),
    "sizes": np.full((4, 2), (64, 128), np.uint8),
    "coords": np.full((4, 4), (8, 8, 56, 120), np.uint8),
}


@pytest.mark.parametrize("protocol", range(2, 6))
def test_udacitys_pickle_alone_or_in_its_zip(tmp_path, protocol):
    (tmp_path / "test.p").write_bytes(content := pickle.dumps(UDACITY, protocol))
    np.savez(tmp_path / "same.npz", images=UDACITY["features"])
    archive = write_zip(tmp_path / "data.zip", {"train.p": b"other", "test.p": content})
    for path in (tmp_path / "test.p", archive):
        dataset = open_dataset(str(path), synthetic_by_default=False)
        assert (dataset.name, dataset.labels.tolist()) == ("GTSRB test set", [0, 42, 7, 7])
        assert dataset.original(0).roi == (4, 2, 28, 30)
        assert np.array_equal(pixels_of(path), pixels_of(tmp_path / "same.npz"))


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": MakesAFolder()}, r"would call \w+\.mkdir"),
        ({"labels": np.array([None] * 4)}, "an array of |O"),
        ({"labels": np.arange(40, 44)}, "from 40 to 43, not 0 to 42"),
        ({"labels": np.arange(3)}, r"with labels \(3,\)"),
    ],
)
def test_a_pickle_gives_arrays_and_runs_nothing(tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    Path("test.p").write_bytes(pickle.dumps(UDACITY | change))
    with pytest.raises(UsageError, match=message):
        pixels_of("test.p")
    assert not Path("made").exists()


def huge_png(path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 30_000, 30_000, 1, 0, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress(bytes(3751 * 30_000), 1))
    return write_zip(
        path / "set.zip", {"0/a.png": b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND", b"")}
    )


def declaring(path, names, size):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, b"x")
            archive.getinfo(name).file_size = size
    return path


def too_many_rows(path):
    np.savez_compressed(path / "set.npz", images=np.zeros((2_000_001, 2), np.uint8))
    return path / "set.npz"


def lying_array(path):
    header = io.BytesIO()
    form = {"descr": "|u1", "fortran_order": False, "shape": (10**7, 100, 100, 3)}
    np.lib.format.write_array_header_1_0(header, form)
    return write_zip(path / "set.npz", {"images.npy": header.getvalue()})


def idx_header(path, *shape):
    header = struct.pack(">4I", 0x803, *shape)
    return write_zip(path / "set.zip", {"t10k-images-idx3-ubyte.gz": gzip.compress(header)})


def too_large_once_decoded(path):
    (path / "ref.py").write_text("def infer(images):\n    return images[:, 0, 0]\n")
    (path / "boards.toml").write_text('[designs.dma]\nkind = "axi-dma"\ngolden = "ref.py:infer"\n')
    black = by_opencv(".png", np.zeros((500, 500, 3), np.uint8))
    return write_zip(path / "set.zip", {f"0/{n}.png": black for n in range(1200)})


@pytest.mark.parametrize(
    ("make", "phrase"),
    [
        (huge_png, "0/a.png is damaged, or has more than the limit of 64,000,000 pixels"),
        (lambda path: declaring(path / "s.zip", ["0/a.png"], 3 << 30), "3,072 MiB, and the limit"),
        (
            lambda path: declaring(path / "s.zip", [f"0/{n}.png" for n in range(400)], 200 << 20),
            "78 GiB",
        ),
        (lambda path: declaring(path / "s.npz", ["images.npy"], 9 << 30), "has 9.0 GiB"),
        (too_many_rows, "has 2,000,001 images"),
        (lying_array, "images.npy has 10,000,000 images"),
        (lambda path: idx_header(path, 60_000, 1000, 1000), "has 55.9 GiB"),
        (lambda path: idx_header(path, 2000, 1000, 1000), "does not fit in this host's memory"),
        (too_large_once_decoded, "does not fit in this host's memory"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(lab, make, phrase):
    done = subprocess.run(
        [Path(sys.executable).with_name("harness"), "evaluate", "dma", "--dataset", make(lab.path)],
        cwd=lab.path,
        capture_output=True,
        text=True,
        timeout=30,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (700 << 20,) * 2),
    )
    assert (done.returncode, phrase in done.stderr, "Traceback" in done.stderr) == (4, True, False)


@pytest.mark.parametrize("name", ["set.zip", "test.p", "set.npz"])
def test_a_git_lfs_pointer_in_place_of_a_dataset(tmp_path, name):
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(UsageError, match=f"{name} is a Git LFS pointer"):
        pixels_of(tmp_path / name)
