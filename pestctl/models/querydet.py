"""QueryDet (arxiv.org/abs/2103.09136): a RetinaNet whose finest levels run only where a coarser one asks for them."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor
from torchvision.ops import sigmoid_focal_loss

from pestctl.models.detector import Batch, Candidates, Level
from pestctl.models.pyramid import PyramidOptions
from pestctl.models.queries import QueriedCells, query_targets, to_children
from pestctl.models.retinanet import RetinaNet
from pestctl.nn.grid import Grid, flatten_levels, to_rows
from pestctl.nn.head import Rows
from pestctl.nn.losses import prior_logit
from pestctl.nn.tower import Tower

LEVEL_WEIGHTS = (1.0, 1.4, 2.1, 2.5, 2.9, 3.2)  # finest first: its many anchors would drown the other levels
QUERY_WEIGHT = 10


class QueryDetOptions(PyramidOptions):
    head: Literal["dense"] = "dense"
    norm: Literal["none", "batch"] = "none"  # GroupNorm would need the cells that are skipped
    strides: tuple[int, ...] = Field((4, 8, 16, 32, 64, 128), max_length=len(LEVEL_WEIGHTS))
    queried_levels: PositiveInt = 2  # how many of the finest levels are sparse
    query_threshold: float = Field(0.12, ge=0, le=1)
    query_margin: int = Field(2, ge=1, le=17)  # cells; from depth + 1 on, the result is exactly the dense one

    @model_validator(mode="after")
    def _one_level_is_dense(self) -> Self:
        if self.queried_levels >= len(self.strides):
            raise ValueError("model.queried_levels must be less than the number of model.strides")
        return self


class QueryDet(RetinaNet):
    """Trains densely. Level i + 1 queries level i, so the query tower counts its levels from the second."""

    options: QueryDetOptions
    level_weights: Tensor

    def __init__(self, classes: int, options: QueryDetOptions) -> None:
        super().__init__(classes, options)
        prior = torch.tensor([prior_logit()])
        self.query = Tower(options.width, options.depth, options.norm, options.queried_levels, prior)
        self.register_buffer("level_weights", torch.tensor(LEVEL_WEIGHTS), persistent=False)

    def forward(self, images: Tensor, floor: Tensor) -> Candidates:
        levels, grid = self.pyramid(images)
        parts = [*self._dense_rows(levels, grid), *self._queried_rows(levels, grid)]
        return self.decode(Rows(*map(torch.cat, zip(*parts, strict=True))), grid, floor)

    def _dense_rows(self, levels: Sequence[Tensor], grid: Grid) -> Iterator[Rows]:
        for level in range(self.options.queried_levels, len(levels)):
            logits, boxes = (to_rows(tower(levels[level], level)).flatten(0, 1).float() for tower in self.head.towers)
            yield _level_rows(torch.arange(logits.shape[0], device=logits.device), logits, boxes, grid, level)

    def _queried_rows(self, levels: Sequence[Tensor], grid: Grid) -> Iterator[Rows]:
        """The cascade sparse query, from coarse to fine."""
        options = self.options
        scores = self._query_logits(levels, options.queried_levels - 1).flatten(1).sigmoid()
        for level in reversed(range(options.queried_levels)):
            own_grid = Grid([levels[level]], [self.strides[level]])
            wanted = to_children(scores, own_grid) > options.query_threshold
            cells = QueriedCells(levels[level], wanted, own_grid, options.query_margin)
            logits, boxes = (cells.predict(tower, level) for tower in self.head.towers)  # type: ignore[arg-type]
            yield _level_rows(cells.sites.index, logits, boxes, grid, level)
            if level > 0:
                scores = cells.spread(cells.predict(self.query, level - 1)[:, 0].sigmoid())

    def _query_logits(self, levels: Sequence[Tensor], queried: int) -> Tensor:
        """[B, 1, h, w]: where the level above level `queried` asks for it."""
        return self.query(levels[queried + 1], queried).float()

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        levels, grid = self.pyramid(batch.images)
        terms, _ = self.position_losses(self.head(levels, grid), grid, batch)
        terms = {name: (term * self.level_weights[grid.levels]).sum() for name, term in terms.items()}
        queries = [self._query_logits(levels, queried) for queried in range(self.options.queried_levels)]
        query_grid = Grid(queries, self.strides[1 : len(queries) + 1])
        targets = query_targets(batch, query_grid)[..., None].float()
        losses = sigmoid_focal_loss(flatten_levels(queries), targets, gamma=1.2)
        return terms | {"query": QUERY_WEIGHT * query_grid.level_means(losses).mean(0).sum()}

    def inspect(self, images: Tensor) -> list[Level]:
        """A queried level's mask is its parents' query. The towers run densely here, as they do in training."""
        levels = super().inspect(images)
        features, threshold = [level.features for level in levels], self.options.query_threshold
        asked = torch.ones_like(features[-1][:, 0], dtype=torch.bool)
        for index in reversed(range(len(levels))):
            level = levels[index]
            grey = torch.ones_like(level.scores[:, 0])
            if index < self.options.queried_levels:
                parents = self._query_logits(features, index).detach().sigmoid()[:, 0] * asked
                grey = to_children(parents.flatten(1), Grid([level.features], [self.strides[index]])).view_as(grey)
                asked = grey > threshold
            else:
                asked = grey > 0
            thresholds = grey.new_full((len(grey),), threshold)
            levels[index] = Level(level.stride, level.features, level.scores * asked[:, None], grey, thresholds, asked)
        return levels


def _level_rows(index: Tensor, logits: Tensor, boxes: Tensor, grid: Grid, level: int) -> Rows:
    """`index` [N] counts one level's cells, image after image."""
    count = grid.counts[level]
    return Rows(index // count, index % count + sum(grid.counts[:level]), logits, boxes)
