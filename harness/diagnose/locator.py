"""In which layer the fault lies. A fault is named only if it gives the answer to every image."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.data.layout import arrange
from harness.diagnose.case import Case, Images, OutOfTimeError, spread
from harness.diagnose.layer_faults import faults_of
from harness.diagnose.model_layers import ModelLayer, layers_of
from harness.diagnose.single_faults import describe
from harness.errors import UsageError
from harness.golden.answers import Answers
from harness.golden.model import OnnxModel
from harness.golden.sources import ModelReference
from harness.golden.variable_layer import VariableLayer
from harness.record.result import Diagnosis
from harness.xnor.binary import BinaryNetwork, Evidence, open_engine, open_fault_search

_log = logging.getLogger(__name__)
_LARGEST_GROUP = 128
_FEWEST_CLASSES = 5  # among millions of faults, one may give fewer wrong classes by chance
_SINGLE, _WHOLE = "one wrong weight or threshold", "the faults of a whole layer"
_ALL_WEIGHTS = "zero, misordered or foreign weights"  # all that a layer of floats is tested for


class _Step(NamedTuple):
    kind: str
    layer: str
    search: Callable[[], Iterator[Diagnosis]]
    """The evidence of what it finds follows "The board answers like the golden model with"."""


class Conclusion(NamedTuple):
    located: list[Diagnosis]
    """The faults that fit, if they all lie in one layer and no other layer is left to search."""
    undecided: list[Diagnosis]
    """Otherwise one diagnosis without a cause, which lists them."""
    remarks: list[str]
    """What was ruled out, and what there was no time for."""


class Locator:
    """`search` runs in a thread that may outlast the deadline, and `conclusion` does not wait.

    It goes by the steps that are done, each of which is one kind of fault in one layer.
    """

    def __init__(self, case: Case, others: Mapping[str, DesignConfig]) -> None:
        self._case, self._others = case, others
        self._steps: list[_Step] = []
        self._done: list[list[Diagnosis]] = []
        self._obstacle: str | None = None

    def search(self) -> None:
        reference = self._case.design.golden.reference
        if not isinstance(reference, ModelReference):
            return
        self._reference = reference
        try:
            self._obstacle = self._lack_of_evidence()
            if self._obstacle:
                return
            self._steps = list(self._plan())
            for step in self._steps:
                self._done.append(list(step.search()))
        except OutOfTimeError:
            pass
        except Exception as error:  # the other causes stand, whatever goes wrong here
            _log.debug("The search for the layer broke off.", exc_info=True)
            self._obstacle = f"The search for the layer broke off: {error!r}."

    @property
    def is_done(self) -> bool:
        return len(self._done) == len(self._steps)

    def conclusion(self) -> Conclusion:
        done = list(zip(self._steps, list(self._done), strict=False))
        left = self._steps[len(done) :]
        found = [diagnosis for _, each in done for diagnosis in each]
        layers = {step.layer for step, each in done if each}
        wrong, images = len(self._case.wrong), len(self._case.dataset)
        proof = f"the board's answer to all {images:,} images, with its {wrong:,} wrong ones"
        remarks = [self._obstacle] if self._obstacle else []
        if left and not self._obstacle:
            remarks.append(f"There was no time for {_listed(left)}.")
        if len(layers | {step.layer for step in left}) == 1 and found:
            lead = "The board answers like the golden model with"
            located = [
                each.model_copy(update={"evidence": f"{lead} {each.evidence}. That gives {proof}."})
                for each in found
            ]
            return Conclusion(located, [], remarks)
        if cleared := [step for step, each in done if not each]:
            remarks.insert(0, f"Ruled out: {_listed(cleared)}.")
        if not found:
            return Conclusion([], [], remarks)
        undecided = Diagnosis(
            cause="unknown",
            evidence=f"More than one layer may be at fault. Each of these gives {proof}: "
            f"{'; '.join(each.evidence for each in found)}.",
            fix="Check those first. More images, or scores in place of classes, tell faults apart.",
        )
        return Conclusion([], [undecided], remarks)

    def _lack_of_evidence(self) -> str | None:
        case = self._case
        comparison, answer = case.design.comparison, case.outputs[:1]
        has_rows = comparison.by_scores and case.design.output.values > 1
        if not has_rows and len(case.wrong) < _FEWEST_CLASSES:
            return "So few wrong classes cannot show the layer. Run more images."
        if not comparison.by_scores:
            is_constant = not np.ptp(comparison.classes(case.outputs))
            return "One class for every image cannot show the layer." if is_constant else None
        blank = self._reference.infer(np.zeros_like(case.pixels[:1]))
        if (case.outputs == answer).all() and comparison.agrees(answer, blank, np.arange(1)).all():
            return (
                "The model gives that answer to an input of zeros, so the input may never arrive. "
                "A first layer that has lost its weights can look the same."
            )
        return None

    def _plan(self) -> Iterator[_Step]:
        """Later layers come first, because a change there has less far to go."""
        layers = layers_of(self._reference.model.graph, self._reference.inputs)
        network = self._case.design.golden.network
        if isinstance(network, BinaryNetwork) and self._can_be_compared(network):
            by_sums = {layer.sums: layer for layer in layers}
            search = open_fault_search(
                network, Evidence(self._groups, self._inputs, self._fits_dots)
            )

            def single(layer: ModelLayer, number: int) -> Iterator[Diagnosis]:
                return describe(self._case.design, layer, number, search.in_layer(number))

            for number, origin in reversed(list(enumerate(network.origins))):
                layer = by_sums[origin.sums]
                yield _Step(_SINGLE, layer.name, partial(single, layer, number))
        for number, layer in reversed(list(enumerate(layers))):
            kind = _WHOLE if layer.sums_grid else _ALL_WEIGHTS
            yield _Step(kind, layer.name, partial(self._whole_layer, layer, number))

    def _can_be_compared(self, network: BinaryNetwork) -> bool:
        """Integers that miss the model's float scores by rounding would rule out every fault."""
        case, images = self._case, self._groups[-1]
        dots = open_engine(network).dot_products(self._inputs(images))
        outputs = case.design.comparison.as_outputs(self._reference.of_dot_products(dots))
        return bool(case.design.comparison.agrees(outputs, case.expected, images).any())

    def _whole_layer(self, layer: ModelLayer, number: int) -> Iterator[Diagnosis]:
        """The first fault of each cause that fits."""
        variable, own = VariableLayer(layer.graph, layer.node), self._reference
        model = own.model.with_variable_layer(variable)
        reference = ModelReference(model, own.inputs, own.units, threads=0)
        # The model is checked against its file at its first run, so that has to be free of faults.
        reference.infer(self._case.pixels[:1])
        others = {name: each[number] for name, each in self._other_layers.items() if each[number:]}
        causes = set()
        for fault in faults_of(layer, others):
            if fault.cause in causes:
                continue
            variable.set(**fault.settings)
            with suppress(UsageError):  # a fault that gives NaN explains nothing
                if all(
                    self._fits(images, reference.infer(self._case.pixels[images])).all()
                    for images in self._groups
                ):
                    causes.add(fault.cause)
                    yield Diagnosis(
                        cause=fault.cause,
                        evidence=fault.what,
                        fix=fault.fix,
                        location=layer.location(),
                    )

    @cached_property
    def _other_layers(self) -> dict[str, list[ModelLayer]]:
        layers, seen = {}, {None, self._case.design.config.model}
        for name, config in self._others.items():
            if config.model and config.model not in seen:
                seen.add(config.model)
                with suppress(UsageError):  # another design's trouble is reported when it runs
                    layers[name] = layers_of(OnnxModel(config.model).graph, self._reference.inputs)
        return layers

    @cached_property
    def _groups(self) -> list[Images]:
        """Every image, with those first that rule out most, in groups that double in size."""
        case = self._case
        right = np.setdiff1d(np.arange(len(case.dataset)), case.wrong)
        if case.expected.scores is not None and case.expected.scores.shape[1] > 1:
            ranked = np.sort(case.design.comparison.to_model(case.expected.scores[right]), axis=1)
            right = right[np.argsort(ranked[:, -1] - ranked[:, -2], kind="stable")]
        images = np.concatenate([spread(case.wrong, len(case.wrong)), right])
        doubling = 2 ** np.arange(_LARGEST_GROUP.bit_length() - 1)
        ends = [*doubling, *range(_LARGEST_GROUP, len(images), _LARGEST_GROUP)]
        return [group for group in np.split(images, ends) if len(group)]

    def _inputs(self, images: Images) -> NDArray[Any]:
        arranged = arrange(self._case.pixels[images], self._reference.model.input_shape)
        assert arranged is not None
        return arranged

    def _fits_dots(self, images: Images, dots: NDArray[np.int64]) -> NDArray[np.bool_]:
        return self._fits(images, self._reference.of_dot_products(dots))

    def _fits(self, images: Images, answers: Answers) -> NDArray[np.bool_]:
        case = self._case
        if time.monotonic() > case.deadline:
            raise OutOfTimeError
        return case.design.comparison.agrees(case.outputs[images], answers, np.arange(len(images)))


def _listed(steps: list[_Step]) -> str:
    layers: dict[str, list[str]] = {}
    for step in steps:
        layers.setdefault(step.kind, []).insert(0, step.layer)
    return "; ".join(f"{kind} in {', '.join(names)}" for kind, names in layers.items())
