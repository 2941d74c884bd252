import huggingface_hub
import pytest
import timm
import torch
from huggingface_hub.utils import build_hf_headers
from safetensors.torch import save_file

from pestctl import registry
from pestctl.errors import PestError
from pestctl.nn import pretrained
from pestctl.nn.backbone import PyramidBackbone
from pestctl.nn.vit import FrozenViT
from pestctl.recipe_files import load_recipe, shipped_names

IMAGES = torch.randint(256, (1, 224, 224, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
ROTARY = "eva02_tiny_patch14_224"


@pytest.mark.parametrize("name", ["test_vit", ROTARY])
@torch.no_grad()
def test_a_vits_tokens_are_timms_own(name):
    torch.manual_seed(0)
    reference = timm.create_model(name, img_size=224, num_classes=0).eval()
    for key, parameter in reference.named_parameters():
        if "attn" in key and parameter.ndim > 1:  # or attention is even, whatever the positions
            parameter.normal_(std=0.1)
    save_file(reference.state_dict(), "vit.safetensors")
    vit = FrozenViT(name).eval()
    vit.load_pretrained("vit.safetensors")
    (patches,), class_token = vit(IMAGES)
    tokens = torch.cat([class_token[:, None], patches.flatten(2).mT], 1)
    torch.testing.assert_close(tokens, reference.forward_features(vit.normalise(IMAGES)), atol=1e-3, rtol=1e-3)
    assert vit(IMAGES[:, : 2 * vit.patch, : 3 * vit.patch]).levels[0].shape[2:] == (2, 3)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit3"])
def test_other_networks_are_refused_as_a_vit(name):
    with pytest.raises(PestError, match=name):
        FrozenViT(name)


@pytest.mark.parametrize("kept", [slice(0, 0), slice(0, 20)], ids=["no key", "some keys"])
@pytest.mark.parametrize("backbone", [lambda: FrozenViT("test_vit"), lambda: PyramidBackbone("test_resnet", [8])])
def test_a_file_that_lacks_the_backbones_weights_is_refused(backbone, kept):
    backbone = backbone()
    tensors = dict(list(backbone.net.state_dict().items())[kept])
    save_file(tensors | {"other.weight": torch.ones(3)}, "other.safetensors")
    with pytest.raises(PestError, match=r"other\.safetensors: not weights of test_"):
        backbone.load_pretrained("other.safetensors")


def test_every_shipped_backbone_is_pinned():
    models = [load_recipe(name).model for name in shipped_names()]
    options = [registry.resolve_options(model.name, model.options) for model in models]
    assert {f"timm/{one.backbone}" for one in options if one.backbone and one.pretrained} <= set(pretrained.REVISIONS)


def test_a_download_is_pinned_and_reports_nothing_and_leaves_the_hub_client_as_it_was(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(pretrained, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(pretrained, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(pretrained, "hf_hub_download", lambda *_, revision: (revision, build_hf_headers(token=False)))
    revision, headers = pretrained.fetch_weights("timm/resnet50.a1_in1k")
    assert len(revision) == 40
    assert "torch" not in headers["user-agent"]
    assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY is False
