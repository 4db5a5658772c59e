"""The two Gabor U-Nets: the thesis's, and the default with a pretrained encoder.

Both take (batch, 2, height, width), an image and its motion map from 0 to 1, and return maps
of that size. The first map is the logit of cilia.
"""

import math
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from cilia_training.segmenter.convnext import WIDTHS, ChannelNorm, Encoder
from cilia_training.segmenter.gabor import BANK, KERNEL_SIZE

_BLOCK = 4


class GaborChannel(nn.Module):
    """One filter of the bank, or zeros for none, on an image whose sides divide by 4.

    The thesis scales its response by each image's range. A fixed scale lets tiles agree.
    """

    def __init__(self, number: int | None) -> None:
        super().__init__()
        kernel = torch.zeros(KERNEL_SIZE, KERNEL_SIZE)
        if number is not None:
            kernel = torch.from_numpy(BANK[number].kernel())
            kernel /= kernel.abs().sum()
        self.kernel = nn.Buffer(kernel[None, None])

    def forward(self, image: Tensor) -> Tensor:
        padded = functional.pad(image, [KERNEL_SIZE // 2] * 4, mode="replicate")
        # A CPU computes eight or more channels for the price of one, so each block of 4×4 pixels
        # is filtered at once, as 16 channels.
        shifted = [
            functional.pad(self.kernel, [x, _BLOCK - 1 - x, y, _BLOCK - 1 - y])
            for y, x in product(range(_BLOCK), repeat=2)
        ]
        blocks = functional.conv2d(padded, torch.cat(shifted), stride=_BLOCK)
        return functional.pixel_shuffle(blocks, _BLOCK)


class ThesisUNet(nn.Module):
    """The standard U-Net of five levels, on the image and its Gabor response. Motion is unused."""

    def __init__(self, gabor: int | None, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(5)]
        self.gabor = GaborChannel(gabor)
        self.down = nn.ModuleList(map(_double, [2, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.merge = nn.ModuleList(_double(2 * w, w) for w in widths[-2::-1])
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, planes: Tensor) -> Tensor:
        image = planes[:, :1]
        skips = [self.down[0](torch.cat([image, self.gabor(image)], dim=1))]
        for down in self.down[1:]:
            skips.append(down(functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([up(x), skips.pop()], dim=1))
        logits: Tensor = self.head(x)
        return logits


class PretrainedUNet(nn.Module):
    """A light decoder on a ConvNeXt.

    Its channels are the cilia; the cells, which only help it to learn; the logarithm of a cilium's
    length in pixels; and the logarithm of that value's expected error.
    """

    def __init__(self, gabor: int | None) -> None:
        super().__init__()
        self.gabor = GaborChannel(gabor)
        self.encoder = Encoder()
        self.bottom = _convolution(WIDTHS[2], 96, 1)
        self.merge = nn.ModuleList(
            nn.Sequential(_convolution(below + skip, width, 1), _convolution(width, width, 3))
            for below, skip, width in ((96, WIDTHS[1], 64), (64, WIDTHS[0], 48))
        )
        self.head = nn.Conv2d(48, 2, 1)
        self.ruler = _Ruler(WIDTHS[2], 48)

    def forward(self, planes: Tensor) -> Tensor:
        image, motion = 4 * (planes[:, :1] - 0.45), 4 * planes[:, 1:]  # as ImageNet's were scaled
        channels = torch.cat([image, self.gabor(image), motion], dim=1)
        skips = self.encoder(channels.contiguous(memory_format=torch.channels_last))
        deepest = skips.pop()
        x = self.bottom(deepest)
        for merge in self.merge:
            x = merge(torch.cat([_enlarge(x, 2), skips.pop()], dim=1))
        return _enlarge(torch.cat([self.head(x), _enlarge(self.ruler(deepest, x), 4)], dim=1), 4)


class _Ruler(nn.Module):
    """Reads the length off the encoder's deepest features and the decoder's last."""

    def __init__(self, deep: int, decoded: int) -> None:
        super().__init__()
        self.norm = ChannelNorm(deep)
        self.deep = nn.Conv2d(deep, 96, 1)
        self.decoded = nn.Conv2d(decoded, 32, 4, 4)
        self.mix = nn.Conv2d(128, 64, 3, padding=1)
        self.head = nn.Conv2d(64, 2, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([math.log(28), math.log(0.25)]))

    def forward(self, deep: Tensor, decoded: Tensor) -> Tensor:
        x = torch.cat([self.deep(self.norm(deep)), self.decoded(decoded)], dim=1)
        found: Tensor = self.head(functional.gelu(self.mix(functional.gelu(x))))
        return found


class Served(nn.Module):
    """A network as it is exported: with the outputs that serving names. Sides divide by 16."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.outputs = ["cilia", "length"] if isinstance(network, PretrainedUNet) else ["cilia"]

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        maps: Tensor = self.network(planes)
        return (maps[:, 0].sigmoid(), maps[:, 2:])[: len(self.outputs)]


def _convolution(inputs: int, outputs: int, size: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _double(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_convolution(inputs, outputs, 3), _convolution(outputs, outputs, 3))


def _enlarge(x: Tensor, factor: int) -> Tensor:
    return functional.interpolate(x, scale_factor=factor, mode="bilinear")
