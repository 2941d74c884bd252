"""ResNet's block in three calls."""

from typing import Any

from timm.models.resnet import Bottleneck
from torch import Tensor, nn

from pestctl.backends.torch.onednn import PackedConv


class FusedBottleneck(nn.Module):
    """A ResNet block whose last convolution also adds the shortcut and rectifies: two passes over memory fewer."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        names = "conv1", "bn1", "act1", "conv2", "bn2", "drop_block", "act2", "aa"
        self.body = nn.Sequential(
            *(layer for layer in map(block.get_submodule, names) if type(layer) is not nn.Identity)
        )
        self.last, self.shortcut = block.conv3, block.downsample or nn.Identity()

    @staticmethod
    def suits(block: Any) -> bool:
        if type(block) is not Bottleneck or block._forward_hooks or block._forward_pre_hooks:
            return False
        tail = map(type, (block.conv3, block.bn3, block.act3))
        return (*tail, block.se, block.drop_path) == (PackedConv, nn.Identity, nn.ReLU, None, None)

    def forward(self, x: Tensor) -> Tensor:
        return self.last.add_and_rectify(self.body(x), self.shortcut(x))
