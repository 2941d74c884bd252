"""A study of ASCBF measures ASCBF only if nothing else differs between a detector and its sparse twin."""

import pytest
import torch

from pestctl import registry
from pestctl.recipe_files import load_recipe

SPARSE_PARTS = ("head.gate.", ".context.", ".global_context.")
TWINS = [(name, f"{name}-ascbf") for name in ("retinanet", "faster-rcnn", "fsaf", "centernet")]


@pytest.mark.parametrize("scale", ["cpu", "paper"])
@pytest.mark.parametrize("names", [*TWINS, ("retinanet", "retinanet-amms"), ("retinanet", "retinanet-amms-atsm")])
def test_twins_differ_in_ascbf_alone(scale, names):
    dense, sparse = (load_recipe(f"{scale}/{name}").resolved() for name in names)
    changed = {key for key, value in dense.flat().items() if sparse.flat()[key] != value}
    assert changed <= {"model.name", "model.head", "model.fusion", "model.mask_threshold"}

    def shapes(recipe):
        with torch.device("meta"):
            tensors = registry.build(recipe.model.name, 3, recipe.model.options).state_dict()
        return {key: tensor.shape for key, tensor in tensors.items() if not any(map(key.__contains__, SPARSE_PARTS))}

    assert shapes(dense) == shapes(sparse)
