"""Every registry model at a size that tests can afford."""

import torch

from pestctl import registry
from pestctl.card import Card
from pestctl.checkpoint import checkpoint_bytes
from pestctl.recipe import Recipe

CLASSES = ("aphid", "beetle", "moth")
NAMES = list(registry.MODELS)
SAME_AS_YOLOX_S = {"yolox-tiny", "yolox-m", "yolox-l", "yolox-x"}  # once made tiny


def tiny_options(name):
    if "yolox" in name:
        return {"width": 0.125, "depth": 0.33}
    if name == "scout-accurate":
        return {"backbone": "test_vit", "pretrained": False, "width": 32, "depth": 1}
    backbone = {"backbone": "test_resnet", "pretrained": False, "frozen_stride": 0, "frozen_norm": False}
    if name.startswith("faster-rcnn"):
        backbone |= {"proposals": 32, "roi_samples": 32, "roi_width": 64}
    if name == "querydet":
        backbone |= {"query_margin": 3}  # the whole reach of a tiny tower, so that it equals the dense one
    return backbone | {"width": 32, "depth": 2}


def tiny_model(name, **options):
    torch.manual_seed(0)
    return registry.build(name, len(CLASSES), tiny_options(name) | options)


def tiny_recipe(name, **overrides):
    return (
        Recipe(model={"name": name, **tiny_options(name)}, data={"size": 128}, train={"export": False})
        .changed(overrides)
        .resolved()
    )


def save_tiny(path, name, detector=None, **card):
    """Write a checkpoint of `detector`, or of a tiny model with random weights."""
    detector = detector or tiny_model(name)
    card = {"recipe": tiny_recipe(name), "classes": CLASSES, "stride": detector.stride} | card
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(checkpoint_bytes(Card(**card), detector.state_dict()))
    return path


def write_blank_page(page, evaluation, *_):
    """In place of the report, which is slow and has its own tests."""
    page.touch()
    return evaluation.result
