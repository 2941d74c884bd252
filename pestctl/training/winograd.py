"""3x3 convolutions with a quarter of the multiplications: Winograd's F(4x4, 3x3) (arxiv.org/abs/1509.09308).

Maps are [B, H, W, C]. Each 4x4 tile of the output is 36 independent products over the channels, between a transformed
6x6 window and the transformed weights. Every transform is one matrix product too.
"""

from collections.abc import Iterator
from math import ceil

import torch
from torch import Tensor
from torch.nn import functional as F

TILE, WINDOW = 4, 6
_VALUES_AT_ONCE = 2**19  # of a map, so that its transforms stay in the cache


def _transforms() -> tuple[Tensor, Tensor, Tensor]:
    """Of a window [36, 36], a tile [36, 16] and a kernel [36, 9]: polynomials at five points and at infinity."""
    points = torch.tensor([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2], dtype=torch.float64)

    def evaluate(terms: int) -> Tensor:
        return torch.cat([points[:, None] ** torch.arange(terms), torch.eye(terms, dtype=torch.float64)[-1:]])

    along_one_side = evaluate(WINDOW).inverse().T.contiguous(), evaluate(TILE), evaluate(3)
    window, tile, kernel = (torch.kron(side, side).float() for side in along_one_side)
    return window, tile, kernel


_OF_WINDOW, _OF_TILE, _OF_KERNEL = _transforms()


def _each(matrix: Tensor, squares: Tensor) -> Tensor:
    """Many small products stay in the cache, where one wide one would not."""
    return torch.bmm(matrix.expand(len(squares), -1, -1), squares)


def _transform(maps: Tensor, matrix: Tensor, side: int) -> Tensor:
    """[36, tiles, C], from the square of this side around each tile."""
    _, height, width, channels = maps.shape
    rim = (side - TILE) // 2
    if any(padding := (0, 0, rim, rim + -width % TILE, rim, rim + -height % TILE)):
        maps = F.pad(maps, padding)
    squares = maps.unfold(1, side, TILE).unfold(2, side, TILE).movedim(3, 5).reshape(-1, side * side, channels)
    return _each(matrix, squares).transpose(0, 1)


def _write_tiles(products: Tensor, maps: Tensor) -> None:
    """Transform [36, tiles, C] back, into `maps`."""
    images, height, width, channels = maps.shape
    down, across = ceil(height / TILE), ceil(width / TILE)
    tiles = _each(_OF_TILE.T, products.transpose(0, 1))
    tiles = tiles.view(images, down, across, TILE, TILE, channels).transpose(2, 3)
    if height % TILE == width % TILE == 0:
        maps.view(tiles.shape).copy_(tiles)
    else:
        maps.copy_(tiles.reshape(images, down * TILE, across * TILE, channels)[:, :height, :width])


def _kernels(weight: Tensor) -> Tensor:
    """[3, 3, inputs, outputs] -> [36, inputs, outputs]."""
    return (_OF_KERNEL @ weight.reshape(9, -1)).view(-1, *weight.shape[2:])


def in_parts(*maps: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """The same few images of each."""
    images = max(1, _VALUES_AT_ONCE // max(one[0].numel() for one in maps))
    return zip(*(one.split(images) for one in maps), strict=True)


def convolve(maps: Tensor, weight: Tensor, outputs: Tensor) -> None:
    """Into `outputs`, with a weight [O, C, 3, 3], a stride of 1 and a rim of zeros."""
    kernels = _kernels(weight.permute(2, 3, 1, 0))
    for part, output in in_parts(maps, outputs):
        _write_tiles(_transform(part, _OF_WINDOW, WINDOW) @ kernels, output)


def gradients(maps: Tensor, weight: Tensor, of_outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Of the maps and of the weight. The first is a convolution by the turned weight; the second reuses its windows."""
    kernels = _kernels(weight.permute(2, 3, 0, 1).flip(0, 1))
    of_maps, of_kernels = maps.new_empty(maps.shape), torch.zeros_like(kernels)
    for part, of_output, of_part in in_parts(maps, of_outputs, of_maps):
        windows = _transform(of_output, _OF_WINDOW, WINDOW)
        _write_tiles(windows @ kernels, of_part)
        of_kernels.baddbmm_(windows.mT, _transform(part, _OF_TILE, TILE))
    of_weight = (_OF_KERNEL.T @ of_kernels.flatten(1)).view(3, 3, *weight.shape[:2]).flip(0, 1)
    return of_maps, of_weight.permute(2, 3, 0, 1)
