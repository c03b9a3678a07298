import numpy as np
import pytest

from harness.data.choose import open_dataset, open_training_set
from harness.data.dataset import Original
from harness.data.files import DataFile
from harness.data.images import decode_image
from harness.data.preprocess import BuiltIn, built_in_for
from harness.data.synthetic import CLASS_MEANS, class_means, synthetic_set
from harness.errors import UsageError
from tests.support.gtsrb import IMAGES, encoded, write_folder, write_zip
from tests.support.paths import SHARED, needs_shared

PNG = encoded(IMAGES[0], ".png")
AS_THEY_ARE = BuiltIn(None, clahe=False)


def read(path):
    return open_dataset(str(path), synthetic_by_default=False)


def test_class_folders_count_in_sorted_order(tmp_path):
    files = {"pets/dog/a.png": PNG, "pets/cat/a.png": PNG, "pets/cat/Thumbs.db": b"x"}
    for path in (write_folder(tmp_path / "folder", files), write_zip(tmp_path / "pets.zip", files)):
        dataset = read(path)
        assert dataset.names == ("cat/a.png", "dog/a.png")
        assert (dataset.labels.tolist(), dataset.class_names) == ([0, 1], ("cat", "dog"))


def test_numbered_folders_are_those_classes(tmp_path):
    dataset = read(write_folder(tmp_path, {"10/a.png": PNG, "2/00001.png": PNG}))
    assert dict(zip(dataset.names, dataset.labels, strict=True)) == {
        "10/a.png": 10,
        "2/00001.png": 2,
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train/cat/a.png": PNG, "test/cat/a.png": PNG}, "several depths"),
        ({"cat/a.png": PNG, "b.png": PNG}, "outside class folders"),
        ({"cat/a.png": PNG, "cat/b.heic": b"x"}, "b.heic is in no image format"),
        ({"cat/a.png": PNG, "dog/a.heic": b"x"}, "dog/a.heic is in no image format"),
        ({"cat/a.png": PNG, "dog/a.png": PNG, "dog/more/b": b"x"}, "more/b is in no image format"),
        ({"set/cat/a.png": PNG, "set/dog.tar.gz": b"x"}, "dog.tar.gz is in no image format"),
        ({"cat/a.png": PNG, "cat/.b.png.icloud": b"x"}, "icloud is in no image format"),
        ({"a.png": PNG, "b.dng": b"x"}, "b.dng is in no image format"),
        ({"ant/a.txt": b"x", "cat/a.png": PNG, "dog/a.png": PNG}, "ant in .* has no images"),
        ({"notes.txt": b"x"}, "no images"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, files, message):
    for path in (write_folder(tmp_path / "set", files), write_zip(tmp_path / "set.zip", files)):
        with pytest.raises(UsageError, match=message):
            read(path)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_an_npz_with_channels_last_or_first(tmp_path, axes):
    images = np.random.RandomState(0).randint(0, 256, (4, 8, 6, 3), np.uint8)
    np.savez(tmp_path / "set.npz", X=images.transpose(axes), y=[[0], [2], [1], [2]])
    dataset = read(tmp_path / "set.npz")
    assert np.array_equal(dataset.pixels(AS_THEY_ARE), images)
    assert (dataset.labels.tolist(), len(dataset.class_names)) == ([0, 2, 1, 2], 3)


def test_an_npz_without_labels_has_no_accuracy(tmp_path):
    np.savez(tmp_path / "noise.npz", images=np.ones((3, 5)))
    assert read(tmp_path / "noise.npz").accuracy_of(np.zeros(3, int)) is None


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"left": np.ones((2, 3)), "right": np.ones((2, 3))}, "no array `images`"),
        ({"images": np.ones((2, 3)), "truth": [0, 1]}, "`truth` and no `labels`"),
        ({"images": np.ones((2, 3)), "labels": [0, 1, 1]}, "for 2 inputs"),
        ({"images": np.ones((2, 3)), "labels": [-1.0, 1.0]}, "from -1 to 1"),
        ({"images": np.ones((2, 3)), "labels": [0, np.nan]}, "NaN"),
        ({"x_test_1": np.ones((2, 3)), "x_test_2": np.zeros((2, 3))}, "could have"),
        ({"images": np.array([{}, {}])}, "cannot be read"),
    ],
)
def test_an_unclear_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "set.npz")


def test_grey_files_suit_a_model_with_one_channel(tmp_path):
    grey = IMAGES[0][..., :1]
    dataset = read(write_folder(tmp_path, {"7/a.png": encoded(grey, ".png")}))
    assert np.array_equal(dataset.pixels(BuiltIn(None, False, channels=1)), [grey])


def test_the_synthetic_set_is_seeded_and_says_what_it_is():
    dataset = open_dataset(None, synthetic_by_default=True)
    assert dataset.synthetic
    assert dataset.sha256 == synthetic_set().sha256
    assert np.bincount(dataset.labels).tolist() == [30] * 43
    with pytest.raises(UsageError, match="harness fetch"):
        open_dataset(None, synthetic_by_default=False)


@needs_shared
def test_the_class_means_are_those_of_the_training_set():
    means = class_means(open_training_set(str(SHARED / "gtsrb/train-32x32.zip")))
    assert np.array_equal(means, decode_image(DataFile(CLASS_MEANS.parent, CLASS_MEANS.name)))


def test_a_square_input_of_many_channels_stays_channels_last():
    first = Original(np.arange(4 * 4 * 7, dtype=np.uint8).reshape(4, 4, 7), None)
    (image,) = built_in_for(first, (7, 4, 4), None, clahe=False)([first])
    assert np.array_equal(image, first.image)
