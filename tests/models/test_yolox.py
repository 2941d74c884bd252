import pytest
import thop
import timm
import torch

from pestctl import registry
from pestctl.errors import PestError
from pestctl.models.detector import Batch
from pestctl.models.yolox.clt import CrossLayerTransformer
from pestctl.recipe_files import load_recipe
from tests.tiny import NAMES, tiny_model


def cost(name, classes, size):
    """Parameters and 2 × thop in G, from shapes alone."""

    class Network(torch.nn.Sequential):
        def __init__(self, detector):
            super().__init__(detector.backbone, detector.neck, detector.head)

    with torch.device("meta"):
        network = Network(registry.build(name, classes))
    parameters = sum(parameter.numel() for parameter in network.parameters())
    images = torch.zeros(1, size, size, 3, dtype=torch.uint8, device="meta")
    return parameters, round(2 * thop.profile(network, (images,), verbose=False)[0] / 1e9, 3)


@pytest.mark.parametrize(
    ("name", "classes", "size", "expected"),
    [
        ("yolox-s", 102, 640, (8_976_769, 26.974)),  # these three are Table 5 of the CLT paper
        ("yolox-s-cbam-c2f", 102, 640, (10_100_647, 29.496)),
        ("clt-yolox", 102, 640, (10_504_167, 35.355)),
        ("yolox-nano", 80, 416, (912_159, 1.113)),
        ("yolox-tiny", 80, 416, (5_055_855, 6.489)),
        ("yolox-s", 80, 640, (8_968_255, 26.927)),
        ("yolox-m", 80, 640, (25_326_495, 73.981)),
        ("yolox-l", 80, 640, (54_208_895, 156.011)),
        ("yolox-x", 80, 640, (99_071_455, 282.455)),
    ],
)
def test_cost_is_as_published(name, classes, size, expected):
    assert cost(name, classes, size) == expected


def random_images(*shape):
    return torch.randint(256, (*shape, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def test_candidates_are_the_inspected_scores_above_the_floor():
    model, images = tiny_model("clt-yolox"), random_images(2, 64, 96)
    scores = torch.cat([level.scores.flatten() for level in model.inspect(images)]).detach().sort().values
    found = model(images, (scores[-41] + scores[-40]) / 2)
    torch.testing.assert_close(found.scores.sort().values, scores[-40:], atol=0, rtol=1e-5)
    assert model(images, torch.tensor(1.0)).boxes.shape == (0, 4)


@pytest.mark.parametrize("printed", [False, True])
def test_bf16_keeps_boxes_and_losses_in_float32_and_every_weight_learns(printed):
    model, images = tiny_model("clt-yolox", printed=printed), random_images(1, 64, 64)
    with torch.autocast("cpu", torch.bfloat16):
        found = model(images, torch.tensor(0.0))
        terms = model.loss(Batch(images, torch.tensor([[[8.0, 8, 40, 30]]]), torch.tensor([[1]])))
    assert {tensor.dtype for tensor in (found.boxes, found.scores, *terms.values())} == {torch.float32}
    sum(terms.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_imagenet_convention_normalises_rgb():
    seen, model = [], tiny_model("yolox-s", input="imagenet")
    model.backbone.stem.conv.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model.backbone.stem(torch.tensor([255, 0, 0], dtype=torch.uint8).expand(1, 32, 32, 3))
    assert seen[0][0, :3, 0, 0].tolist() == pytest.approx([2.2489, -2.0357, -1.8044], abs=1e-4)


@pytest.mark.parametrize(("printed", "place", "mean"), [(False, (50, 30), 1), (True, (40, 60), 1 / 6400)])
def test_printed_attention_misplaces_and_shrinks_its_weights(printed, place, mean):
    logits = torch.zeros(1, 1, 160, 160)
    logits[0, 0, 100, 60] = 8
    weights = CrossLayerTransformer(4, printed).weights(logits)
    assert divmod(weights.argmax().item(), 80) == place
    assert weights.mean().item() == pytest.approx(mean, rel=1e-4)


def test_a_width_in_channels_is_refused():
    with pytest.raises(PestError, match=r'"model.width" cannot be 64'):
        registry.build("yolox-s", 3, {"width": 64})


@pytest.mark.parametrize("name", [name for name in NAMES if "yolox" in name])
def test_paper_recipes_need_weights_and_split_at_random(name):
    recipe = load_recipe(f"paper/{name}").resolved()
    assert (recipe.model.name, recipe.data.split, recipe.data.stratify) == (name, "7:3", False)
    assert recipe.train.needs_weights
    assert recipe.train.frozen * recipe.train.epochs == 50


@pytest.mark.parametrize("name", ["yolox-s", "yolox-s-cbam-c2f", "clt-yolox"])
def test_the_necks_take_a_pretrained_timm_backbone(name):
    donor = timm.create_model("test_efficientnet")
    torch.save(donor.state_dict(), "donor.pth")
    model = tiny_model(name, backbone="test_efficientnet", pretrained="donor.pth")
    assert model.load_pretrained()
    assert torch.equal(model.backbone.net.conv_stem.weight, donor.conv_stem.weight)
    images = random_images(2, 64, 96)
    terms = model.loss(Batch(images, torch.tensor([[[8.0, 8, 40, 30]]] * 2), torch.tensor([[1]] * 2)))
    sum(terms.values()).backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert [level.scores.shape[2:] for level in model.inspect(images)] == [(8, 12), (4, 6), (2, 3)]
    assert not tiny_model(name).load_pretrained()
