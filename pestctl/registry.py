"""Model name -> summary, builder and options. Builders are imported on first use, so listing needs no torch."""

import inspect
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_type_hints

from pestctl.errors import PestError, suggestion
from pestctl.schema import Settings, validate


@dataclass(frozen=True)
class Entry:
    summary: str
    builder: str | Callable[..., Any]  # called as builder(classes, options), or builder(classes) if it has no options
    presets: Mapping[str, Any] = field(default_factory=dict)

    def resolve_builder(self) -> Callable[..., Any]:
        return resolve_name(self.builder) if isinstance(self.builder, str) else self.builder


MODELS: dict[str, Entry] = {}


def register(name: str, builder: str | Callable[..., Any], summary: str = "", **presets: Any) -> None:
    """Add a model. `builder(classes: int, options: SomeSettings)` returns a Detector; `presets` are option values."""
    if name in MODELS:
        raise PestError(f'A model named "{name}" is already registered. Choose another name.')
    MODELS[name] = Entry(summary, builder, presets)


def lookup(name: str) -> Entry:
    if name not in MODELS:
        raise PestError(
            f'Unknown model "{name}". {suggestion(name, MODELS)} A model of your own needs --plugin FILE.py.',
            usage=True,
        )
    return MODELS[name]


def resolve_options(name: str, options: Mapping[str, Any]) -> Settings:
    """The model's options, checked: its defaults, then its presets, then those given."""
    entry = lookup(name)
    builder = entry.resolve_builder()
    schema = get_type_hints(builder.__init__ if inspect.isclass(builder) else builder).get("options", Settings)
    return validate(schema, {**entry.presets, **options}, name, "model.")


def build(name: str, classes: int, options: Mapping[str, Any] | None = None) -> Any:
    """A Detector with random weights. Nothing is downloaded."""
    builder, resolved = lookup(name).resolve_builder(), resolve_options(name, options or {})
    return builder(classes) if type(resolved) is Settings else builder(classes, resolved)


PLUGINS: list[Path] = []


def load_plugin(path: Path) -> None:
    """Run a user's file, once, so that it can call `register`."""
    if path.resolve() in PLUGINS:
        return
    try:
        runpy.run_path(str(path), run_name=f"pestctl_plugin_{path.stem}")
    except Exception as error:
        raise PestError(f"{path}: the plugin failed: {type(error).__name__}: {error}") from error
    PLUGINS.append(path.resolve())


def _add(name: str, builder: str, summary: str, **presets: Any) -> None:
    register(name, f"pestctl.models.{builder}", summary, **presets)


for _name, _builder, _summary in [
    ("retinanet", "retinanet:RetinaNet", "RetinaNet"),
    ("faster-rcnn", "faster_rcnn:FasterRCNN", "Faster R-CNN with FPN"),
    ("fsaf", "fsaf:FSAF", "FSAF, anchor-free branch"),
    ("centernet", "centernet:CenterNet", "CenterNet on an FPN"),
]:
    _add(_name, _builder, _summary)
    _add(f"{_name}-ascbf", _builder, f"{_summary}, with the sparse ASCBF head", head="sparse")

_RETINANET, _UNFUSED = "retinanet:RetinaNet", {"head": "sparse", "fusion": "none"}
_add("retinanet-amms", _RETINANET, "Sparse RetinaNet: adaptive mask ratio only", mask_threshold=0.5, **_UNFUSED)
_add("retinanet-amms-atsm", _RETINANET, "Sparse RetinaNet: adaptive mask ratio and Otsu threshold", **_UNFUSED)
_add("retinanet-mobilenetv4", _RETINANET, "RetinaNet on MobileNetV4", backbone="mobilenetv4_conv_small.e2400_r224_in1k")
_add("querydet", "querydet:QueryDet", "RetinaNet with a stride-4 level, computed by cascade sparse query")

_YOLOX = "yolox:YOLOX"
_add("yolox-nano", _YOLOX, "YOLOX-Nano", depth=0.33, width=0.25, depthwise=True)
_add("yolox-tiny", _YOLOX, "YOLOX-Tiny", depth=0.33, width=0.375)
_add("yolox-s", _YOLOX, "YOLOX-S", depth=0.33, width=0.5)
_add("yolox-m", _YOLOX, "YOLOX-M", depth=0.67, width=0.75)
_add("yolox-l", _YOLOX, "YOLOX-L", depth=1.0, width=1.0)
_add("yolox-x", _YOLOX, "YOLOX-X", depth=1.33, width=1.25)
_add("yolox-s-cbam-c2f", _YOLOX, "YOLOX-S with the C2f and CBAM neck", neck="c2f-cbam")
_add("clt-yolox", _YOLOX, "YOLOX-S with that neck and the Cross-Layer Transformer", neck="clt")

_add("scout-accurate", "scout:FrozenScout", "Close-up photos, most accurate: a small head on frozen DINOv2")
_add("scout-fast", "scout:Scout", "Close-up photos, small and fast")
_add(
    "scout-traps",
    "scout:Scout",
    "Many small insects in a large photo",
    backbone="mobilenetv4_conv_small.e2400_r224_in1k",
    frozen_stride=0,
    head="sparse",
    strides=(8, 16),
    width=48,
    whole_photo=False,
    # The reading of ASCBF with which the trap recipe was tuned.
    mask_margin=1,
    teach_masks=False,
    active_statistics=False,
    mask_gradient=1,
    foreground="mixed",
    normalise_background=False,
    global_context=False,
)
