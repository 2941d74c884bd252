"""The ASCBF head: learnt masks choose where the towers and the predictors run."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.nn import ascbf
from pestctl.nn.grid import Grid, flatten_levels
from pestctl.nn.head import Gates, Head, HeadOptions, Maps, Outputs, Rows, dense_head
from pestctl.nn.losses import normaliser
from pestctl.nn.sparse import Sites
from pestctl.nn.sparse_tower import Fusion, SparseTower


class SparseHead(Head):
    towers: Sequence[SparseTower]  # type: ignore[assignment]

    def __init__(self, options: HeadOptions, levels: int, outputs: Outputs) -> None:
        fusion: Fusion = "printed" if options.fusion == "dgff" and options.as_printed("fusion") else options.fusion
        biases = outputs.per_tower(outputs.logit_bias, outputs.box_bias)
        rests = outputs.per_tower(outputs.logit_rest, outputs.box_rest)
        towers = [
            SparseTower(options.width, options.depth, levels, bias, outputs.kernel, rest, fusion)
            for bias, rest in zip(biases, rests, strict=True)
        ]
        super().__init__(outputs, towers)
        self.options = options
        self.gate = nn.Conv2d(options.width, len(towers), 3, padding=1)
        nn.init.normal_(self.gate.weight, std=0.01)
        self.active_ratio = torch.ones(())  # share of positions that the last loss saw active, for the training log
        self.gathers = True  # false: infer by the masked path, where a device runs that faster
        self.assumed_ratio: float | None = None  # for profiling untrained weights: a centred patch of this share

    def gates(self, levels: Sequence[Tensor], grid: Grid) -> Gates:
        """Eq. 1, with a threshold for each image, level and tower."""
        logits = flatten_levels([self.gate(level) for level in levels]).float()
        grey = logits.sigmoid()
        if self.options.mask_threshold != "otsu":
            thresholds = torch.full_like(grey[:, :1], self.options.mask_threshold).expand(-1, len(levels), -1)
        elif self.options.as_printed("otsu"):
            thresholds = ascbf.otsu_thresholds(grey.detach(), grid)
        else:
            thresholds = ascbf.otsu_thresholds(grey.detach(), grid).clamp(*ascbf.THRESHOLD_RANGE)
        if self.training:
            grey = (logits + ascbf.gumbel_noise(logits, self.options.as_printed("noise"))).sigmoid()
        masks = (grey >= thresholds[:, grid.levels]).float()
        if self.assumed_ratio is not None:
            off_centre = ((grid.cells + 0.5) / grid.sizes * 2 - 1).abs().amax(1, keepdim=True)
            masks = (off_centre.square() < self.assumed_ratio).float().expand_as(masks)
        masks = torch.maximum(masks, masks[..., :1])  # a position that is scored needs a box
        return Gates(logits, thresholds, masks + (grey - grey.detach()) if self.training else masks)

    def forward(self, levels: Sequence[Tensor], grid: Grid) -> Maps:
        gates = self.gates(levels, grid)
        masks = gates.masks.split(grid.counts, 1)
        towers = [
            [tower.masked(x, level, masks[level][..., which : which + 1]) for level, x in enumerate(levels)]
            for which, tower in enumerate(self.towers)
        ]
        logits, boxes = self._logits_and_boxes([flatten_levels([level.outputs for level in tower]) for tower in towers])
        return Maps(logits, boxes, gates, [(level.before_fusion, level.after_fusion) for level in towers[0]])

    def rows(self, levels: Sequence[Tensor], grid: Grid) -> Rows:
        if not self.gathers or self.training:
            maps = self(levels, grid)
            images, positions = (maps.gates.masks[..., 0] > 0.5).nonzero().unbind(1)
            return Rows(images, positions, maps.logits[images, positions], maps.boxes[images, positions])
        masks, features = self.gates(levels, grid).masks, flatten_levels(levels)
        sites = [Sites(masks[..., which] > 0.5, grid) for which in range(len(self.towers))]
        per_tower = [tower.gathered(features, where, grid) for tower, where in zip(self.towers, sites, strict=True)]
        logits, boxes = self._logits_and_boxes(per_tower)
        scored = sites[0]
        boxes = F.embedding(sites[-1].slots[scored.index] - 1, boxes)
        return Rows(scored.images, scored.index % grid.positions, logits, boxes)

    def loss(self, maps: Maps, positives: Tensor, grid: Grid) -> dict[str, Tensor]:
        assert maps.gates is not None
        logits, thresholds, masks = maps.gates
        self.active_ratio = (logits.sigmoid() >= thresholds[:, grid.levels]).float().mean()
        target = positives[..., None].float()
        if self.options.mask_ratio != "adaptive":
            return {"mask_ratio": ascbf.ratio_loss(masks, torch.full_like(target, self.options.mask_ratio), grid)}
        if self.options.as_printed("ratio"):
            return {"mask_ratio": ascbf.ratio_loss(masks, target, grid)}
        target = ascbf.dilate(target, grid)
        marked, unmarked = normaliser(torch.stack([target.sum(), (1 - target).sum()]))
        return {
            "mask_ratio": ascbf.ratio_loss(masks, target, grid),
            "mask_location": ascbf.location_loss(logits, target, marked, unmarked),
        }


def build_head(options: HeadOptions, levels: int, outputs: Outputs) -> Head:
    return (SparseHead if options.head == "sparse" else dense_head)(options, levels, outputs)
