"""A frozen vision transformer as a backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from pestctl.errors import PestError
from pestctl.nn.backbone import TimmBackbone
from pestctl.nn.grid import to_map, to_rows

NATIVE_SIZE = 224  # the position table is stored for this size and interpolated for others


class FrozenViT(TimmBackbone):
    """The tokens of several blocks, joined along channels; `taps` are shares of the depth."""

    def __init__(self, name: str, taps: Sequence[float]) -> None:
        super().__init__(name, img_size=NATIVE_SIZE, num_classes=0)
        net = self.net
        if getattr(net, "num_prefix_tokens", 0) != 1 or getattr(net, "no_embed_class", True):
            raise PestError(f'The backbone "{name}" is not a plain ViT with a class token.', usage=True)
        self.patch: int = net.patch_embed.patch_size[0]
        self.blocks = sorted({max(1, round(tap * len(net.blocks))) for tap in taps})
        self.channels: int = net.embed_dim * len(self.blocks)
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        """[B, H, W, 3] -> [B, h + 1, w, C]: the patch grid, and the class token repeated along a last row."""
        net = self.net
        patches = net.patch_embed.proj(self.normalise(images))
        height, width = patches.shape[2], patches.shape[3]
        places = F.interpolate(
            to_map(net.pos_embed[:, 1:], *net.patch_embed.grid_size), (height, width), mode="bilinear"
        )
        summary = (net.cls_token + net.pos_embed[:, :1]).expand(patches.shape[0], -1, -1)
        tokens, taps = net.norm_pre(torch.cat([summary, to_rows(patches + places)], 1)), []
        for depth, block in enumerate(net.blocks[: self.blocks[-1]], 1):
            tokens = block(tokens)
            if depth in self.blocks:
                taps.append(net.norm(tokens))
        joined = torch.cat(taps, 2)
        return torch.cat([joined[:, 1:], joined[:, :1].expand(-1, width, -1)], 1).reshape(
            -1, height + 1, width, self.channels
        )
