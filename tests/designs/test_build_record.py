"""A record's hashes are those of the bytes that were used, whatever happens to the files later."""

import numpy as np
import pytest

from harness.errors import UsageError
from harness.xnor.generated import blueprint_of, sources_of
from tests.support.designs import Prepared


def test_rtl_that_is_edited_after_preparation_is_neither_recorded_nor_simulated(lab):
    top = lab.path / "rtl/xnor_accelerator.v"
    top.parent.mkdir()
    top.write_text("// first")
    design = Prepared(lab, "dma", "style=paper", "rtl=rtl").design
    first = design.build_record().hashes["rtl"]
    top.write_text("// second")
    assert design.build_record().hashes["rtl"] == first
    assert sources_of(design, blueprint_of(design)) == {top.name: b"// first"}
    assert (
        Prepared(lab, "dma", "style=paper", "rtl=rtl").design.build_record().hashes["rtl"] != first
    )


def test_expected_outputs_that_change_after_preparation_are_refused(lab):
    classes = Prepared(lab, "dma").expected.classes
    np.save(lab.path / "expected.npy", classes)
    prepared = Prepared(lab, "dma", "golden=expected.npy", "stream.answer=class")
    assert np.array_equal(prepared.expected.classes, classes)
    np.save(lab.path / "expected.npy", classes + 1)
    with pytest.raises(UsageError, match="has changed during the run"):
        _ = prepared.expected
