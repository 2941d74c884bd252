"""The dense baselines at 640 x 640 with 102 classes, against counts made layer by layer from their definitions."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from pestctl import registry
from pestctl.models.faster_rcnn import FasterRCNN
from pestctl.models.querydet import QueryDet


def run_densely(model):
    levels, grid = model.pyramid(torch.empty(1, 640, 640, 3))
    model.head(levels, grid)
    if isinstance(model, FasterRCNN):
        regions = model.options.proposals
        model.roi_head.predict(levels, torch.empty(regions, 4), torch.empty(regions))
    if isinstance(model, QueryDet):
        for queried in range(model.options.queried_levels):
            model.query(levels[queried + 1], queried)


@pytest.mark.parametrize(
    ("name", "options", "gmacs", "millions"),
    [
        ("retinanet", {}, 99.2, 38.43),
        ("retinanet", {"backbone": "resnet18"}, 79.2, 21.87),
        ("retinanet-mobilenetv4", {}, 65.9, 13.04),
        ("fsaf", {}, 82.6, 36.47),
        ("centernet", {}, 82.2, 32.34),
        ("faster-rcnn", {}, 91.2, 41.87),
        ("faster-rcnn", {"depth": 4, "kernel": 3}, 152.6, 43.67),
        ("querydet", {}, 312.0, 41.44),
    ],
)
def test_parameters_and_multiply_adds(name, options, gmacs, millions):
    with torch.device("meta"), torch.no_grad():
        model = registry.build(name, 102, options).eval()
        with FlopCounterMode(display=False) as counter:
            run_densely(model)
    assert sum(parameter.numel() for parameter in model.parameters()) / 1e6 == pytest.approx(millions, abs=0.0051)
    assert counter.get_total_flops() / 2e9 == pytest.approx(gmacs, abs=0.051)
