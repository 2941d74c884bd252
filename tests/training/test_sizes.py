import pytest

from pestctl.errors import PestError
from pestctl.recipe_files import load_recipe
from pestctl.training.setup import plan_data


def test_a_trap_model_sees_its_own_photos_at_its_scale_and_others_like_them(pest_set):
    recipe, dataset = plan_data(load_recipe("traps").changed({"data.path": str(pest_set)}))
    data, samples = recipe.for_inference().data, dataset.splits["train"]
    assert {data.first_scale(sample.width, sample.height) for sample in samples} == {data.scale}
    largest = max(samples, key=lambda sample: sample.width * sample.height)
    assert data.first_scale(4 * largest.width, 4 * largest.height) == pytest.approx(data.scale / 4, rel=0.02)
    assert data.insect_sizes[0] < recipe.data.object_size < data.insect_sizes[1]


def test_drawn_insects_are_refused_where_species_are_told_apart(pest_set):
    with pytest.raises(PestError, match="suits data of one class"):
        plan_data(load_recipe("traps-bundled").changed({"data.path": str(pest_set)}))
