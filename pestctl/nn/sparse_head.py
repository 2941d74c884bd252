"""The ASCBF head: learnt masks choose where the towers and the predictors run."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.nn import ascbf
from pestctl.nn.grid import Grid, flatten_levels
from pestctl.nn.head import Gates, Head, HeadOptions, Maps, Outputs, Rows, dense_head
from pestctl.nn.losses import normaliser
from pestctl.nn.sparse import Sites, convolve_where, through_both
from pestctl.nn.sparse_tower import Fusion, SparseTower

LEAST_WIDTH_TO_SMOOTH = 256  # a narrower convolution costs too little more than the masks and a second table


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

    def gates(self, levels: Sequence[Tensor], grid: Grid, smoother: nn.Conv2d | None = None) -> Gates:
        """Eq. 1, with a threshold for each image, level and tower."""
        finest = self.gate(levels[0]) if smoother is None else through_both(smoother, self.gate, levels[0])
        logits = flatten_levels([finest, *map(self.gate, levels[1:])]).float()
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

    @property
    def takes_smoother(self) -> bool:
        """Whether it pays to give `rows` the finest level without its last convolution."""
        reads_everywhere = not self.gathers or self.training or self.towers[0].fusion == "printed"
        return self.options.width >= LEAST_WIDTH_TO_SMOOTH and not reads_everywhere

    def rows(
        self, levels: Sequence[Tensor], grid: Grid, smoother: nn.Conv2d | None = None, least_logit: Tensor | None = None
    ) -> Rows:
        """`smoother` is a 3x3 convolution that the finest level still needs. It runs only where the towers read.

        With `least_logit`, boxes are right only on the levels where some logit of their image reaches it.
        """
        if not self.gathers or self.training:
            maps = self(levels, grid)
            images, positions = (maps.gates.masks[..., 0] > 0.5).nonzero().unbind(1)
            return Rows(images, positions, maps.logits[images, positions], maps.boxes[images, positions])
        masks, features = self.gates(levels, grid, smoother).masks, flatten_levels(levels)
        if smoother is not None:
            is_read = ascbf.dilate(masks[..., -1:], grid)[..., 0] > 0.5  # the last mask holds the others
            features = convolve_where(smoother, features, is_read & (grid.levels == 0), grid)
        scored = Sites(masks[..., 0] > 0.5, grid)
        per_tower = [self.towers[0].gathered(features, scored, grid)]
        if not self.outputs.shared:
            needs_box = masks[..., 1] > 0.5
            # Whole levels only, since the fusion weighs channels over a level. An assumed mask stands for all its work.
            if least_logit is not None and self.assumed_ratio is None:
                needs_box &= _on_levels_of(scored, per_tower[0].amax(1) >= least_logit, grid)
            boxed = Sites(needs_box, grid)
            boxes = self.towers[1].gathered(features, boxed, grid)
            per_tower.append(F.embedding(boxed.slots[scored.index], F.pad(boxes, (0, 0, 1, 0))))
        return Rows(scored.images, scored.index % grid.positions, *self._logits_and_boxes(per_tower))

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


def _on_levels_of(sites: Sites, chosen: Tensor, grid: Grid) -> Tensor:
    """[B, P] bool: every position of each image's levels that hold one of the `chosen` [N] sites."""
    levels = chosen.new_zeros(len(sites.slots) // grid.positions, len(grid.counts))
    levels[sites.images[chosen], sites.levels[chosen]] = True
    return levels[:, grid.levels]


def build_head(options: HeadOptions, levels: int, outputs: Outputs) -> Head:
    return (SparseHead if options.head == "sparse" else dense_head)(options, levels, outputs)
