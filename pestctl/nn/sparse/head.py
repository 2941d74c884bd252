"""The ASCBF head: learnt masks choose where the towers and the predictors run."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from pestctl.nn.grid import Grid, flatten_levels, to_map, to_rows
from pestctl.nn.head import Computed, Gates, Head, HeadOptions, Maps, Outputs
from pestctl.nn.losses import Losses
from pestctl.nn.sparse import amms
from pestctl.nn.sparse.atsm import Threshold
from pestctl.nn.sparse.masked import MaskedLevel
from pestctl.nn.sparse.sites import Sites
from pestctl.nn.sparse.tower import SparseTower

Listing = Callable[[Tensor, Grid], Sites]  # from [B, P] bool


class SparseHead(Head):
    towers: Sequence[SparseTower]  # type: ignore[assignment]

    def __init__(self, options: HeadOptions, levels: int, outputs: Outputs) -> None:
        biases = outputs.per_tower(outputs.logit_bias, outputs.box_bias)
        inactive = outputs.per_tower(outputs.inactive_logit, outputs.inactive_box)
        pairs = zip(biases, inactive, strict=True)
        super().__init__(outputs, [SparseTower(options, levels, bias, outputs.kernel, row) for bias, row in pairs])
        self.options = options
        self.gate = nn.Conv2d(options.width, len(biases), 3, padding=1)  # the mask network: a logit for each tower
        nn.init.normal_(self.gate.weight, std=0.01)
        self.threshold: nn.Module = Threshold(options.mask_threshold, options.as_printed("otsu"))
        # Without a location loss, only the detection loss can place the masks, so they cannot be taught.
        self.has_location_loss = options.mask_ratio == "adaptive" and not options.as_printed("ratio")
        self.is_taught = options.teach_masks and self.has_location_loss

    def _gates(self, levels: Sequence[Tensor], grid: Grid) -> Gates:
        if self.training and self.options.mask_gradient < 1:
            levels = [torch.lerp(level.detach(), level, self.options.mask_gradient) for level in levels]
        return self.threshold(flatten_levels([self.gate(level) for level in levels]), grid)

    def forward(self, levels: Sequence[Tensor], grid: Grid) -> tuple[Tensor, ...]:
        """The features [B, P, C] and the masks [B, P, M]."""
        return flatten_levels(levels), self._gates(levels, grid).masks

    def compute(self, scanned: Sequence[Tensor], grid: Grid, listing: Listing = Sites) -> Computed:
        features, masks = scanned
        (scored, first), *others = self._gathered(features, masks, grid, listing)
        # The box mask includes the class mask, so every scored position has a row in the box tower's list.
        per_tower = [first, *(rows.index_select(0, sites.rows_of(scored.index)) for sites, rows in others)]
        active = grid.count_active(scored.positions, scored.batch)
        return Computed(scored.images, scored.positions, *self._logits_and_boxes(per_tower), active)

    def maps(self, levels: Sequence[Tensor], grid: Grid, positives: Tensor | None = None) -> Maps:
        gates = self._gates(levels, grid)
        if not self.training:
            return self._masked_maps(levels, gates, grid)
        if not self.is_taught or positives is None:
            return self._masked_maps(levels, gates._replace(masks=self._sample(gates, grid)), grid)
        # Teacher forcing: the towers learn from every positive, also from those that the masks still miss.
        gates = gates._replace(masks=torch.maximum(gates.masks, self._target(positives, grid)))
        if not self.options.active_statistics:
            return self._masked_maps(levels, gates, grid)
        gathered = zip(self.towers, self._gathered(flatten_levels(levels), gates.masks, grid), strict=True)
        per_tower = [sites.scatter(rows, tower.inactive_output) for tower, (sites, rows) in gathered]
        return Maps(*self._logits_and_boxes(per_tower), gates)

    def _gathered(
        self, features: Tensor, masks: Tensor, grid: Grid, listing: Listing = Sites
    ) -> list[tuple[Sites, Tensor]]:
        """Each tower's active positions, and its outputs there [N, O]."""
        coarsest = to_map(features[:, -grid.counts[-1] :], *grid.shapes[-1])
        listed = [listing(masks[..., index] > 0.5, grid) for index in range(len(self.towers))]
        pairs = zip(self.towers, listed, strict=True)
        return [(sites, tower.sparse(features, coarsest, sites).outputs) for tower, sites in pairs]

    def _masked_maps(self, levels: Sequence[Tensor], gates: Gates, grid: Grid) -> Maps:
        per_tower, fusion = [], []
        for tower, masks in zip(self.towers, gates.masks.split(1, 2), strict=True):
            outputs = []
            for level, mask in enumerate(masks.split(grid.counts, 1)):
                where = MaskedLevel(grid, level, mask, self.options.active_statistics)
                rows = tower.sparse(to_rows(levels[level]), levels[-1], where)
                outputs.append(where.scatter(rows.outputs, tower.inactive_output))
                fusion.append((where.to_map(rows.before_fusion), where.to_map(rows.after_fusion)))
            per_tower.append(torch.cat(outputs, 1))
        return Maps(*self._logits_and_boxes(per_tower), gates, fusion[: len(levels)])

    def _sample(self, gates: Gates, grid: Grid) -> Tensor:
        return amms.sample_masks(gates.logits, gates.thresholds, grid, self.options.as_printed("noise"))

    def _target(self, positives: Tensor, grid: Grid) -> Tensor:
        """[B, P, 1]: what the masks should be."""
        marked = positives[..., None].float()
        if self.options.mask_ratio != "adaptive":
            return torch.full_like(marked, self.options.mask_ratio)
        return amms.dilate(marked, self.options.mask_margin, grid) if self.has_location_loss else marked

    def loss(self, maps: Maps, positives: Tensor, grid: Grid) -> Losses:
        assert maps.gates is not None
        gates, target = maps.gates, self._target(positives, grid)
        masks = self._sample(gates, grid) if self.training and self.is_taught else gates.masks
        terms = {"mask_ratio": amms.ratio_loss(masks, target, grid)}
        if self.has_location_loss:
            terms["mask_location"] = amms.location_loss(gates.logits, target)
        own = amms.binarise(gates.logits.detach().sigmoid(), gates.thresholds, grid)[..., 0]  # as at inference
        recall = 1 - (positives * (1 - own)).sum() / positives.sum().clamp(min=1)
        return Losses(terms, {"active_ratio": own.mean(), "mask_recall": recall})


def local_heads(model: nn.Module) -> list[SparseHead]:
    """The sparse heads that read only round their active positions. The printed fusion reads whole levels."""
    return [head for head in model.modules() if type(head) is SparseHead and head.towers[0].fusion != "printed"]
