import cv2
import numpy as np
import pytest

from harness.data.choose import open_dataset, open_training_set
from harness.data.preprocess import BuiltIn
from harness.errors import UsageError
from tests.support import gtsrb
from tests.support.gtsrb import IMAGES, LABELS, write_folder, write_zip
from tests.support.paths import GTSRB_TEST, SHARED, needs_shared

RESIZE = BuiltIn((32, 32), clahe=False)


def read(path):
    return open_dataset(str(path), synthetic_by_default=False)


def official_zips(folder):
    write_zip(folder / "GTSRB_Final_Test_GT.zip", gtsrb.official_labels())
    return write_zip(folder / "GTSRB_Final_Test_Images.zip", gtsrb.official_images())


def unpacked(folder):
    return write_folder(folder, gtsrb.official_images() | gtsrb.official_labels())


LAYOUTS = {
    "official images zip, labels zip beside it": official_zips,
    "folder of the official zips": lambda folder: official_zips(folder).parent,
    "official, unpacked": unpacked,
    "official, unpacked beside its zips": lambda folder: unpacked(official_zips(folder).parent),
    "official, the images folder": lambda folder: unpacked(folder) / "GTSRB/Final_Test/Images",
    "Kaggle zip": lambda folder: write_zip(folder / "archive.zip", gtsrb.kaggle()),
    "Kaggle folder": lambda folder: write_folder(folder, gtsrb.kaggle()),
    "Kaggle, deeper and with macOS litter": lambda folder: write_zip(
        folder / "archive.zip",
        {f"a/b/{name}": content for name, content in gtsrb.kaggle().items()}
        | {"__MACOSX/a/b/Test/._00000.png": b"x", "a/b/Test/.DS_Store": b"x", "test.csv": b""},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_images(tmp_path, layout):
    dataset = read(LAYOUTS[layout](tmp_path))
    assert dataset.labels.tolist() == LABELS
    assert np.array_equal(dataset.pixels(RESIZE), [cv2.resize(image, (32, 32)) for image in IMAGES])
    assert dataset.original(2).roi == (5, 6, 20, 21)


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace(";", ","),
        lambda text: text.replace(";", "\t").replace("\r\n", "\r"),
        lambda text: text.replace(";", "; ").upper(),
        lambda text: "Test labels, by filename\r\n\r\n" + text.replace("\r\n", "\r\n;;;;\r\n\r\n"),
        lambda text: '"' + text.strip().replace(";", '";"').replace("\r\n", '"\r\n"') + '"',
        lambda text: "\n".join([gtsrb.OFFICIAL_HEADER + ";ClassId", *text.split()[:0:-1]]),
    ],
)
def test_a_label_file_as_spreadsheets_save_it(tmp_path, as_saved):
    labels = {"GT-final_test.csv": as_saved(gtsrb.official_rows()).encode()}
    assert read(write_folder(tmp_path, gtsrb.official_images() | labels)).labels.tolist() == LABELS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda files: files.pop("Test/00002.png"), r"Test.csv, line 4: .*00002.png' is missing"),
        (lambda files: files.update({"Test/00002.png": b"\x89PNG"}), "00002.png is damaged"),
        (lambda files: files.update({"Test/00009.png": b"x"}), "00009.png has no row"),
        (lambda files: files.pop("Test.csv"), "holds no label file"),
        (
            lambda files: files.update({"Test.csv": files["Test.csv"].replace(b",42,", b",43,")}),
            "line 7: class 43",
        ),
        (
            lambda files: files.update({"Test.csv": files["Test.csv"].replace(b",42,", b",,")}),
            "line 7: classid is ''",
        ),
        (
            lambda files: files.update({"Test.csv": files["Test.csv"].replace(b"00005", b"00001")}),
            "listed twice",
        ),
    ],
)
def test_no_image_is_dropped_silently(tmp_path, change, message):
    files = gtsrb.kaggle()
    change(files)
    with pytest.raises(UsageError, match=message):
        read(write_folder(tmp_path, files)).pixels(RESIZE)


def test_the_official_images_alone_have_no_labels(tmp_path):
    with pytest.raises(UsageError, match=r"(?s)holds no labels.*GTSRB_Final_Test_GT\.zip"):
        read(write_zip(tmp_path / "images.zip", gtsrb.official_images()))


def test_a_truncated_zip_is_named(tmp_path):
    path = write_zip(tmp_path / "archive.zip", gtsrb.kaggle())
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UsageError, match=r"archive\.zip is not a complete zip"):
        read(path)


def test_official_training_images_share_names_between_classes(tmp_path):
    files = {}
    for label, image in enumerate(IMAGES[:3]):
        folder = f"GTSRB/Training/{label:05}"
        files[f"{folder}/00000_00000.ppm"] = gtsrb.encoded(image, ".ppm")
        files[f"{folder}/GT-{label:05}.csv"] = f"Filename;ClassId\n00000_00000.ppm;{label}".encode()
    dataset = open_training_set(str(write_zip(tmp_path / "training.zip", files)))
    assert dataset.labels.tolist() == [0, 1, 2]
    assert all(np.array_equal(dataset.original(n).image, IMAGES[n]) for n in range(3))


def test_clahe_works_on_luma_after_the_resize(tmp_path):
    pixels = read(unpacked(tmp_path)).pixels(BuiltIn((32, 32), clahe=True))
    luma, *chroma = cv2.split(cv2.cvtColor(cv2.resize(IMAGES[0], (32, 32)), cv2.COLOR_RGB2YCrCb))
    expected = cv2.merge([cv2.createCLAHE(4, (4, 4)).apply(luma), *chroma])
    assert np.array_equal(pixels[0], cv2.cvtColor(expected, cv2.COLOR_YCrCb2RGB))


def test_the_cache_goes_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    folder = write_folder(tmp_path / "data", gtsrb.kaggle())
    before = read(folder).pixels(RESIZE)
    read(write_zip(tmp_path / "copy.zip", gtsrb.kaggle())).pixels(RESIZE)
    (entry,) = (tmp_path / "cache").rglob("*.npy")

    damaged = bytearray(entry.read_bytes())
    damaged[500] ^= 1
    entry.write_bytes(damaged)
    assert np.array_equal(read(folder).pixels(RESIZE), before)

    (folder / "Test/00000.png").write_bytes(gtsrb.encoded(IMAGES[1], ".png"))
    assert np.array_equal(read(folder).pixels(RESIZE)[0], before[1])


@needs_shared
def test_the_real_set_and_its_subsets():
    dataset = read(GTSRB_TEST)
    official = (SHARED / "gtsrb/GT-final_test.csv").read_text().split()[1:]
    assert dataset.labels.tolist() == [int(row.split(";")[-1]) for row in official]
    assert len(dataset) == 12630

    subset = dataset.subset(43)
    assert sorted(subset.labels) == list(range(43))
    assert subset.partial
    assert subset.names == dataset.subset(43).names
    assert not dataset.subset(12630).partial
    with pytest.raises(UsageError, match="at least 43"):
        dataset.subset(42)


def test_a_training_class_with_no_rows_is_not_dropped(tmp_path):
    files = {f"Train/{n}/a{n}.png": gtsrb.encoded(IMAGES[n], ".png") for n in range(2)}
    write_folder(tmp_path, files | {"Train.csv": b"ClassId,Path\n0,Train/0/a0.png\n"})
    with pytest.raises(UsageError, match=r"a1\.png has no row"):
        open_training_set(str(tmp_path))
