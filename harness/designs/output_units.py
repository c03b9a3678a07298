"""What a design's outputs mean, from its table, its output type and its reference."""

import numpy as np

from harness.config.design import DesignConfig
from harness.data.dataset import Dataset
from harness.designs.kinds.base import Formats
from harness.designs.packing import DataType
from harness.errors import UsageError
from harness.golden.answers import Answers, ScoreForm, Units
from harness.golden.reference import Reference


def declared_units(
    config: DesignConfig, output_type: DataType, binary_form: ScoreForm, dataset: Dataset
) -> Units:
    fixed, fraction_bits = output_type.fixed, config.compare.fraction_bits
    if fixed and fraction_bits not in (None, fixed.fraction_bits):
        raise UsageError(
            f"`compare.fraction_bits` is {fraction_bits}, and {output_type.name} has "
            f"{fixed.fraction_bits}.",
            "Remove `compare.fraction_bits`.",
        )
    may_classify = dataset.target_values is None or config.stream.answer == "class"
    return Units(
        is_float=output_type.is_float,
        fraction_bits=fixed.fraction_bits if fixed else fraction_bits,
        declared_form=config.scores,
        binary_form=binary_form,
        fixed=fixed,
        top_k=config.compare.top_k,
        lone_value_is_class=may_classify if config.classifies is None else config.classifies,
    )


def implied_units(
    reference: Reference, probe: Answers, output_type: DataType, declared: Formats | None
) -> Units:
    """The reference's units, with what follows from holding its output against the stream's."""
    units, last, top_k = reference.units, reference.last_layer, reference.form.top_k
    if probe.scores is None or units.top_k:
        return units
    if declared and top_k and 1 < top_k == declared.output.values < probe.scores.shape[1]:
        return units._replace(top_k=top_k)
    if last:
        is_bipolar = last.is_bipolar_quantiser
    else:
        is_bipolar = np.unique(probe.scores).tolist() in ([-1], [-1, 1])
    is_one_unsigned_bit = (output_type.lowest, output_type.highest) == (0, 1)
    return units._replace(bipolar_as_binary=is_bipolar and is_one_unsigned_bit)


def is_classifier(
    config: DesignConfig, reference: Reference, probe: Answers, dataset: Dataset
) -> bool:
    """Any row of numbers has a highest one, so something else has to say that it is a class."""
    if config.classifies is not None:
        return config.classifies
    if probe.scores is None or reference.units.top_k or config.compare.by == "class":
        return True
    if config.limits.min_accuracy is not None and dataset.labelled:
        return True
    if reference.form.is_feature_map or dataset.target_values is not None:
        return False
    return dataset.labelled or reference.form.picks_a_class
