"""The four kinds of heat map. Each turns a probed model into rows of panels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pestctl.errors import PestError
from pestctl.images import resize
from pestctl.inference.framing import Frame
from pestctl.models.detector import Level
from pestctl.structures import Array, Detections
from pestctl.visuals.boxes import draw_boxes
from pestctl.visuals.lettering import one_line
from pestctl.visuals.probe import LevelMaps, Probe, Reading
from pestctl.visuals.sheet import ColourBar, Panel

MOST_SHEET_PIXELS = 50_000_000  # several panels of a large photo are reduced to fit
_RAMP = np.arange(256, dtype=np.uint8)[:, None]
HEAT, GREYS = np.ascontiguousarray(cv2.applyColorMap(_RAMP, cv2.COLORMAP_TURBO)[:, 0, ::-1]), _RAMP.repeat(3, 1)

Rows = list[list[Panel]]


@dataclass(frozen=True, eq=False)
class View:
    """What is asked for."""

    pixels: Array  # the photo at its own size
    models: int = 1  # how many share the sheet
    level: str | None = None  # "P3", "3" or "all"
    label: int | None = None
    layer: str | None = None
    detection: Detections | None = None  # the one that Grad-CAM explains

    def backdrop(self, panels: int) -> Array:
        height, width = self.pixels.shape[:2]
        count = panels * self.models
        scale = min(1, (MOST_SHEET_PIXELS / (count * height * width)) ** 0.5) if count > 1 else 1
        return resize(self.pixels, max(1, round(width * scale)), max(1, round(height * scale)))

    def chosen(self, levels: list[LevelMaps]) -> list[LevelMaps]:
        if self.level is None or self.level.lower() == "all":
            return levels
        if named := [level for level in levels if level.name[1:] == self.level.upper().removeprefix("P")]:
            return named
        known = ", ".join(map(str, levels))
        raise PestError(f'There is no level "{self.level}". Choose from: {known}, or all.', usage=True)

    def groups(self, levels: list[LevelMaps]) -> list[tuple[str, list[LevelMaps]]]:
        """A panel's title and levels: all in one, unless --level says otherwise."""
        if self.level is None and len(levels) > 1:
            return [("all levels", levels)]
        return [(str(level), [level]) for level in self.chosen(levels)]


def _coloured(values: Array, bar: ColourBar) -> Array:
    return cv2.applyColorMap(cv2.convertScaleAbs(bar.share(values), alpha=255), bar.colours[:, None])


def _overlay(backdrop: Array, values: Array, bar: ColourBar) -> Array:
    """On the photo in grey, so that every colour in the picture is the map's."""
    grey = cv2.cvtColor(cv2.cvtColor(backdrop, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(grey, 0.38, _coloured(values, bar), 0.65, 0)


def _strongest(levels: Sequence[LevelMaps], key: str, backdrop: Array) -> Array:
    return reduce(np.maximum, (level.render(key, backdrop.shape[1], backdrop.shape[0]) for level in levels))


def _scores(probe: Probe, level: Level, label: int | None) -> Tensor:
    """[H, W] of one class, or of the best."""
    if label is not None and level.scores.shape[1] != len(probe.card.classes):
        raise PestError("Its maps score objects of any class, so it has none for one class. Leave out --class.")
    return level.scores[0].amax(0) if label is None else level.scores[0, label]


def _peak_facts(members: Sequence[LevelMaps], values: Array, view: View) -> dict[str, object]:
    x, y = np.multiply(cv2.minMaxLoc(values)[3], view.pixels.shape[1] / values.shape[1]).round().tolist()
    return {"level": members[0].name if len(members) == 1 else "all", "peak_at": [x, y]}


def _subject(probe: Probe, label: int | None) -> str:
    return "any class" if label is None else one_line(probe.card.classes[label])


def confidence(probe: Probe, view: View) -> Rows:
    """CLT paper, Figure 13."""
    levels = probe.measure(lambda _, seen: [Reading(x.stride, {"score": _scores(probe, x, view.label)}) for x in seen])
    groups, bar = view.groups(levels), ColourBar(HEAT)
    backdrop, panels = view.backdrop(len(groups)), []
    for title, members in groups:
        scores = _strongest(members, "score", backdrop)
        caption = f"Confidence, {_subject(probe, view.label)}, {title}: peak {scores.max():.2f}"
        facts = _peak_facts(members, scores, view) | {"peak": float(scores.max())}
        panels.append(Panel(_overlay(backdrop, scores, bar), [caption], bar, facts))
    return [panels]


def _energy(features: Tensor) -> Tensor:
    """[1, C, H, W] -> [H, W]: the root mean square over channels."""
    return features[0].float().square().mean(0).sqrt()


def features(probe: Probe, view: View) -> Rows:
    """ASCBF paper, Figure 6. By default, on the level that scores highest."""

    def read(level: Level) -> Reading:
        maps = {"into the head": level.features}
        if level.before_fusion is not None and level.after_fusion is not None:
            maps = {"before fusion": level.before_fusion, "after fusion": level.after_fusion}
        energies = {stage: _energy(values) for stage, values in maps.items()}
        return Reading(level.stride, energies | {"score": _scores(probe, level, None)})

    if (layer := view.layer) is not None:
        levels = view.chosen(probe.measure_layer(layer, lambda output: {f"out of {layer}": _energy(output)}))
    else:
        levels = view.chosen(probe.measure(lambda _, seen: list(map(read, seen))))
        levels = levels if view.level else [max(levels, key=lambda level: level.values("score").max())]
    stages = [stage for stage in levels[0].tiles[0][1] if stage != "score"]
    backdrop, columns = view.backdrop(len(levels) * len(stages)), []
    for level in levels:
        maps = {stage: _strongest([level], stage, backdrop) for stage in stages}
        low, high = min(float(m.min()) for m in maps.values()), max(float(m.max()) for m in maps.values())
        bar = ColourBar(HEAT, low, high if high > low else low + 1)  # one scale, so that before and after compare
        columns.append(
            [
                Panel(_overlay(backdrop, m, bar), [f"Feature energy {stage}, {level}"], bar, {"level": level.name})
                for stage, m in maps.items()
            ]
        )
    return columns if len(columns) == 1 else [list(row) for row in zip(*columns, strict=True)]


def mask(probe: Probe, view: View) -> Rows:
    """Per level: the grey map with its threshold, and under it the positions computed."""

    def read(level: Level) -> Reading:
        if level.grey is None or level.threshold is None or level.mask is None:
            return Reading(level.stride, {})
        return Reading(level.stride, {"grey": level.grey[0], "threshold": level.threshold, "mask": level.mask[0]})

    levels = [level for level in probe.measure(lambda _, seen: list(map(read, seen))) if "mask" in level]
    if not levels:
        raise PestError("It computes every position, so it has no mask. Try --kind confidence, features or gradcam.")
    levels = view.chosen(levels)
    backdrop, greys, computed = view.backdrop(2 * len(levels)), [], []
    height, width = backdrop.shape[:2]
    for level in levels:
        thresholds = sorted(level.values("threshold").tolist())  # one for each tile
        span = " to ".join(dict.fromkeys(f"{value:.2f}" for value in (thresholds[0], thresholds[-1])))
        skipped = 100 * (1 - float(level.values("mask").mean()))
        facts = {"level": level.name, "thresholds": thresholds, "skipped": skipped}
        bar = ColourBar(GREYS, marks=thresholds)
        grey = _coloured(level.render("grey", width, height, smooth=False), bar)
        greys.append(Panel(grey, [f"{level}: grey map", f"Threshold {span}"], bar, facts))
        active = level.render("mask", width, height, smooth=False).astype(np.uint8)
        lit = np.where(active[..., None], backdrop, backdrop // 3)
        outlines = cv2.findContours(active, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(lit, outlines, -1, (0, 230, 255), max(1, width // 600))
        computed.append(Panel(lit, [f"{level.name}: positions computed", f"{skipped:.1f}% skipped"], None, facts))
    return [greys, computed] if len(levels) > 1 else [greys + computed]


def _cells_of(box: Array, frame: Frame, level: Level) -> Tensor:
    """[H, W] bool: the cells centred in a box of the photo, grown to be one cell wide at least."""
    near, far = (box.reshape(2, 2) * frame.scale - frame.origin) / level.stride
    centre, reach = (near + far) / 2, np.maximum((far - near) / 2, 0.5)
    cells = np.indices(level.scores.shape[2:])[::-1].transpose(1, 2, 0) + 0.5  # [H, W, 2] x and y
    return torch.from_numpy((np.abs(cells - centre) <= reach).all(2)).to(level.scores.device)


def gradcam(probe: Probe, view: View) -> Rows:
    """Grad-CAM (arxiv.org/abs/1610.02391) on what the head reads. Gradients are averaged over 3x3 cells and not over
    the whole map, which would light up every insect of the class whichever one is asked about."""
    found = view.detection

    def target(frame: Frame, level: Level) -> Tensor:
        if found is None:
            scores = _scores(probe, level, view.label)
        else:
            label = int(found.labels[0]) if level.scores.shape[1] > 1 else None
            scores = _scores(probe, level, label) * _cells_of(found.boxes[0], frame, level)
        return scores.square().sum()  # squared, or the many faint cells of the background would outweigh the insect

    def read(frame: Frame, seen: list[Level]) -> list[Reading]:
        total = torch.stack([target(frame, level) for level in seen]).sum()
        gradients = torch.autograd.grad(total, [level.features for level in seen], materialize_grads=True)
        return [
            Reading(level.stride, {"cam": (F.avg_pool2d(gradient, 3, 1, 1) * level.features)[0].sum(0).relu()})
            for level, gradient in zip(seen, gradients, strict=True)
        ]

    groups, bar = view.groups(probe.measure(read, gradients=True)), ColourBar(HEAT)
    backdrop, panels = view.backdrop(len(groups)), []
    cams = [_strongest(members, "cam", backdrop) for _, members in groups]
    peak = max(float(cam.max()) for cam in cams) or 1
    for (title, members), cam in zip(groups, cams, strict=True):
        pixels, subject = _overlay(backdrop, cam / peak, bar), _subject(probe, view.label)
        facts = _peak_facts(members, cam, view)
        if found is not None:
            boxes = found.boxes * backdrop.shape[1] / view.pixels.shape[1]
            pixels = draw_boxes(pixels, boxes, found.labels, probe.card.classes, found.scores)
            subject, facts["box"] = "the boxed detection", found.boxes[0].tolist()
        panels.append(Panel(pixels, [f"Grad-CAM for {subject}, {title}"], bar, facts))
    return [panels]
