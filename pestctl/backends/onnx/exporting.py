"""From a Detector to an ONNX graph of one image of any size, and the check that the two agree."""

import copy
from collections.abc import Sequence
from math import prod

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from pestctl.backends.onnx.embedder_export import exported_extras
from pestctl.backends.onnx.model import Details, OnnxModel
from pestctl.backends.onnx.session import ACTIVE, INPUTS, OUTPUTS
from pestctl.backends.onnx.tracing import traced
from pestctl.backends.protocol import Backend, Model
from pestctl.backends.torch.shortcuts.deferred_conv import defer_output_conv
from pestctl.errors import PestError
from pestctl.models.detector import Detector
from pestctl.structures import Array

BOXES_CHECKED = 50
RELATIVE_TOLERANCE, PIXEL_TOLERANCE = 1e-3, 0.1
LEAST_AGREEMENT = 0.9  # rounding may tip a position over its mask's threshold, or a tie between proposals


class _Graph(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = copy.deepcopy(detector).eval().requires_grad_(False)
        defer_output_conv(self.detector)

    def forward(self, images: Tensor, floor: Tensor) -> tuple[Tensor, ...]:
        found = self.detector(images, floor)
        active = getattr(found, "active", None)
        return (*found, active.counts) if active else tuple(found)


def trace(detector: Detector) -> onnx.ModelProto:
    graph = _Graph(detector).eval()
    example = torch.zeros(1, 5 * detector.stride, 7 * detector.stride, 3, dtype=torch.uint8), torch.tensor(0.5)
    free_axes = {"images": {1: "height", 2: "width"}} | {name: {0: "found"} for name in OUTPUTS}
    return traced(graph, example, INPUTS, [*OUTPUTS, ACTIVE][: len(graph(*example))], free_axes)


def exported(model: Model, pixels: Array) -> tuple[OnnxModel, int]:
    """The graph, and how many of its boxes in [H, W, 3] `pixels` were checked against the model's."""
    graph, counter = trace(model.detector()), model.counter()
    work, thop = counter.work_and_thop(pixels)
    extra = (thop - work.macs) / prod(pixels.shape[:2])
    details = Details(params=counter.params, thop_extra=extra, strides=tuple(work.strides))
    result = OnnxModel.of(graph, model.card, details, exported_extras(model))
    return result, check(model.backend("cpu", "fp32"), result.backend(), pixels)


def check(original: Backend, exported: Backend, pixels: Array) -> int:
    """Insist that both find the same best boxes in [H, W, 3] `pixels`, and return how many were compared."""
    for floor in (0.05, 0.005, 0.00001):
        expected = original(pixels[None], floor)
        if len(expected[0]) >= BOXES_CHECKED:
            break
    try:
        actual = exported(pixels[None], floor)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise PestError(f"The exported graph fails on a second image; nothing was written. {error!s:.300}") from error
    agreed = [*_has_match(expected, actual), *_has_match(actual, expected)]
    if sum(agreed) < LEAST_AGREEMENT * len(agreed):
        raise PestError(
            f"The exported graph and the checkpoint disagree on {1 - np.mean(agreed):.0%} of the best boxes in a "
            "second image; nothing was written. A model's forward pass must not branch in Python on sizes or values."
        )
    return min(len(expected[0]), BOXES_CHECKED)


def _has_match(candidates: Sequence[Array], others: Sequence[Array]) -> list[bool]:
    """For each of the best `candidates`, whether `others` has it too."""
    (boxes, scores, labels, _), (other_boxes, other_scores, other_labels, _) = candidates, others
    matches = []
    for row in np.argsort(-scores)[:BOXES_CHECKED]:
        alike = other_boxes[(other_labels == labels[row]) & np.isclose(other_scores, scores[row], RELATIVE_TOLERANCE)]
        matches.append(bool(np.isclose(alike, boxes[row], RELATIVE_TOLERANCE, PIXEL_TOLERANCE).all(1).any()))
    return matches
