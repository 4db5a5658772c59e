"""The first three stages of ConvNeXt-Pico (Liu et al. 2022), under timm's names for its weights."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from cilia_core.errors import ModelError

PRETRAINED = "timm/convnext_pico.d1_in1k"
WIDTHS, DEPTHS = (64, 128, 256), (2, 2, 6)


class Encoder(nn.Module):
    """From three channels to features at a quarter, an eighth and a sixteenth of their size."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, WIDTHS[0], 4, 4), ChannelNorm(WIDTHS[0]))
        self.stages = nn.ModuleList(map(_stage, WIDTHS, DEPTHS))

    def forward(self, x: Tensor) -> list[Tensor]:
        features = [self.stem(x)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]

    def load_pretrained(self) -> None:
        """ImageNet's weights, with all three colours' moved to the first channel."""
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            weights = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
        except OSError:
            raise ModelError(
                f"Cannot download {PRETRAINED} from huggingface.co. "
                "Connect once, or pass --fine-tune to start from a bundle."
            ) from None
        grey = weights["stem.0.weight"].sum(dim=1, keepdim=True)
        weights["stem.0.weight"] = torch.cat([grey, 0 * grey, 0 * grey], dim=1)
        # timm keeps the linear layers of this model as 1×1 convolutions.
        self.load_state_dict({k: weights[k].reshape(v.shape) for k, v in self.state_dict().items()})


def _stage(width: int, depth: int) -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    if width > WIDTHS[0]:
        before = width // 2
        layers["downsample"] = nn.Sequential(ChannelNorm(before), nn.Conv2d(before, width, 2, 2))
    layers["blocks"] = nn.Sequential(*(_Block(width) for _ in range(depth)))
    return nn.Sequential(layers)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.mlp = nn.Sequential(
            OrderedDict(
                fc1=nn.Linear(width, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, width)
            )
        )
        self.gamma = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        update: Tensor = self.gamma * self.mlp(self.norm(self.conv_dw(x).permute(0, 2, 3, 1)))
        return x + update.permute(0, 3, 1, 2)


class ChannelNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-6)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
