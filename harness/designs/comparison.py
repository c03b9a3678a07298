"""How a design's answers will be compared, from what it declares."""

from harness.config.design import DesignConfig
from harness.designs.host_side import HostSide
from harness.designs.packing import StreamFormat
from harness.errors import UsageError
from harness.golden.answers import Comparison


def declared_comparison(config: DesignConfig, golden: HostSide, output: StreamFormat) -> Comparison:
    compare, reference, expected = config.compare, golden.reference, golden.probe.scores
    source = reference.label
    wanted = output.values if expected is None else expected.shape[1]
    gives_class = output.values == 1 and (expected is None or wanted > 1)
    if not gives_class and output.values < wanted:
        raise UsageError(
            f"The accelerator gives {output.values} scores per image, and {source} {wanted}.",
            "Name the model that the bitstream was built from.",
        )

    has_scores = expected is not None and not gives_class
    by_scores = has_scores if compare.by is None else compare.by == "scores"
    if by_scores and not has_scores:
        raise UsageError(
            f'`compare.by` is "scores", and {"the accelerator" if gives_class else source} '
            "gives only the class.",
            'Compare by "class".',
        )
    if not by_scores and not gives_class and wanted == 1:
        raise UsageError("One score names no class to compare.", 'Compare by "scores".')
    if by_scores and expected is not None and not reference.declares_units and (expected % 1).any():
        raise UsageError(
            f"{source} gives fractions, and the accelerator's {output.type.name} scores "
            "are integers.",
            'Set `compare.fraction_bits` if they are fixed-point, or compare by "class".',
        )
    if compare.tolerance_lsb and not by_scores:
        raise UsageError(
            "`compare.tolerance_lsb` is set, and only classes are compared.", "Remove it."
        )
    if compare.tolerance_lsb and output.type.is_float and compare.fraction_bits is None:
        raise UsageError(
            "`compare.tolerance_lsb` is set, and FLOAT32 scores have no LSB of one size.",
            "Set `compare.fraction_bits`: an LSB then stands for 2 ** -fraction_bits.",
        )
    lsb = 2.0 ** -(compare.fraction_bits or 0) if output.type.is_float else 1
    return Comparison(
        scores=None if gives_class else wanted,
        to_model=reference.to_model,
        by_scores=by_scores,
        tolerance=compare.tolerance_lsb * lsb,
        any_tied_class=compare.ties == "any",
    )
