"""Functions and files as the reference, the user's preprocessing, and `compare`."""

import numpy as np
import pytest

from harness.errors import UsageError
from tests.support.designs import Prepared

FUNCTION = "def infer(images):\n    return images[:, 0, :5, 0].astype(int)\n"


@pytest.fixture
def own(lab):
    lab.add('[designs.own]\nkind = "axi-dma"\ngolden = "ref.py:infer"\ncache_inputs = []\n')
    lab.write("ref.py", FUNCTION)
    return lab


def test_the_cache_sees_a_change_to_one_image_in_an_imported_file(own):
    own.write(
        "ref.py", "def infer(images):\n    import ref_rule\n    return ref_rule.scores(images)\n"
    )
    rule = "def scores(images):\n    out = images[:, 0, :5, 0].astype(int)\n{}    return out\n"
    own.write("ref_rule.py", rule.format(""))
    before = own.agreement("--design", "own").record["designs"]["own"]["hashes"]["golden"]
    # Image 1 is none of the probes, so only the source can show this change.
    own.write(
        "ref_rule.py",
        rule.format(f"    out[(out == {own.images[1, 0, :5, 0].tolist()}).all(1)] = 0\n"),
    )
    after = Prepared(own, "own")
    assert not after.expected.scores[1].any()
    assert after.design.build_record().hashes["golden"] != before


def test_the_cache_sees_a_change_to_the_preprocessing(own):
    for offset in (1, 2):
        own.write(
            "prep.py", f"def shift(image, roi):\n    return image[: roi.y2] // 2 + {offset}\n"
        )
        pixels = Prepared(own, "own", "preprocess=prep.py:shift").pixels
        assert np.array_equal(pixels, own.images[:, :11] // 2 + offset)


def rows_of(lab):
    return [[str(n), *map(str, row)] for n, row in enumerate(lab.images[:, 0, :5, 0])]


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda rows: "\n".join(map(",".join, rows)),
        lambda rows: (
            "\ufeffExpected, v2\r\n\r\nimage;0;1;2;3;4\r\n"
            + ";\r\n".join(map(";".join, rows[::-1]))
        ),
        lambda rows: "\n\n".join(
            "\t".join([f"out\\{row[0]}.PNG", *(f"{v},0" for v in row[1:])]) for row in rows
        ),
    ],
)
def test_expected_outputs_are_found_by_name(own, as_saved):
    own.write("expected.csv", as_saved(rows_of(own)))
    prepared = Prepared(own, "own", "golden=expected.csv")
    assert np.array_equal(prepared.expected.scores, own.images[:, 0, :5, 0])


@pytest.mark.parametrize("named", [True, False])
def test_an_npy_of_expected_outputs_serves_a_subset(own, named):
    table = own.images[:, 0, :5, 0].astype(int)
    records = np.array(
        [(str(n), row) for n, row in enumerate(table)], [("name", "U8"), ("out", int, 5)]
    )
    np.save(own.path / "expected.npy", records[::-1] if named else table)
    prepared = Prepared(own, "own", "golden=expected.npy")
    subset = prepared.dataset.subset(20)
    answers = prepared.design.golden.reference.answers(
        subset, prepared.design.golden.pixels(subset)
    )
    assert np.array_equal(answers.scores, table[list(map(int, subset.names))])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.pop(7), "no row for 1 of the images, such as 7"),
        (lambda rows: rows.append(rows[7]), "line 301: 7 has a second row"),
        (lambda rows: rows[7].pop(), "line 8 has 4 values"),
        (lambda rows: rows[7].__setitem__(2, "n/a"), "line 8: 'n/a' is not a plain number"),
        (lambda rows: rows[7].__setitem__(2, "1,234"), "line 8: '1,234' is not a plain number"),
    ],
)
def test_an_unclear_file_of_expected_outputs_is_refused(own, change, message):
    rows = rows_of(own)
    change(rows)
    own.write("expected.csv", "\n".join(map(";".join, rows)))
    with pytest.raises(UsageError, match=message):
        Prepared(own, "own", "golden=expected.csv")


def test_comparison_is_exact_unless_declared(own):
    exact, loose = Prepared(own, "own"), Prepared(own, "own", "compare.tolerance_lsb=1")
    outputs = exact.expected.scores.copy()
    outputs[0, 4] += 1
    outputs[1, 0] -= 2
    assert (exact.mismatches(outputs), loose.mismatches(outputs)) == (2, 1)


def test_ties_go_to_the_lowest_index_unless_any_is_declared(own):
    own.write(
        "ref.py",
        "import numpy as np\ndef infer(images):\n    return np.tile([0, 7, 3, 7, 1], "
        "(len(images), 1))",
    )
    answers = np.array([[1], [3], [2], [200], [-2]])
    lowest = Prepared(own, "own", "stream.answer=class")
    any_tied = Prepared(own, "own", "stream.answer=class", "compare.ties=any")
    assert (lowest.mismatches(answers), any_tied.mismatches(answers)) == (4, 3)


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (FUNCTION.replace(".astype(int)", " / 7"), [], "gives fractions.*\n.*fraction_bits"),
        (FUNCTION.replace("images[", "imagez["), [], "raised NameError at ref.py:2"),
        (FUNCTION.replace("infer", "run"), [], "has no function infer"),
        ("def infer(images):\n    return images[0]", [], "It gets a batch"),
        (FUNCTION.replace(":5", ":3"), [], "gives 3 scores, and data has 5 classes"),
        (FUNCTION, ["stream.input=INT8"], "input type INT8 cannot hold"),
        (FUNCTION, ["stream.answer=class", "compare.by=scores"], "gives only the class"),
        (FUNCTION, ["compare.by=class", "compare.tolerance_lsb=1"], "only classes are compared"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(own, source, settings, message):
    own.write("ref.py", source)
    with pytest.raises(UsageError, match=message):
        Prepared(own, "own", *settings)
