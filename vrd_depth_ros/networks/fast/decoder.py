"""Encoder tokens to metres, with edges taken from the picture."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vrd_depth_ros.networks.base import Depth

UPSCALE = 8
"""Depth pixels per patch, along each side."""
TYPICAL_DEPTH = 2.7
TYPICAL_DEVIATIONS = (0.2, 0.1)


class Residual(nn.Module):
    """Two 3x3 convolutions beside a shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        update: Tensor = self.second(self.first(maps).relu())
        return maps + update


def _enlarge(maps: Tensor, factor: int) -> Tensor:
    larger: Tensor = functional.interpolate(maps, scale_factor=factor, mode="bilinear")
    return larger


class Decoder(nn.Module):
    """Coarse log depth at twice the patch grid, plus detail that the pixels guide."""

    def __init__(self, inputs: int, grid: tuple[int, int], width: int) -> None:
        super().__init__()
        self.grid = grid
        self.drop = nn.Dropout(0.1)
        self.patches = nn.Linear(inputs, width)
        self.summary = nn.Linear(inputs, width)
        self.context = Residual(width)
        self.split = nn.Conv2d(width, width * 4 // 3, 1)
        self.refine = Residual(width // 3)
        self.coarse = nn.Conv2d(width // 3, 1, 1)
        self.narrow = nn.Conv2d(width // 3, 32, 1)
        self.guide = nn.Conv2d(3, 32, 4, stride=2, padding=1)
        self.fuse = nn.Conv2d(32, 32, 3, padding=1)
        self.detail = nn.Conv2d(32, 4, 3, padding=1)

    def forward(self, tokens: Tensor, pixels: Tensor) -> Depth:
        tokens = self.drop(tokens)
        maps = self._refined(self._patch_maps(tokens))
        fine = self.fuse((_enlarge(self.narrow(maps), 2) + self._guided(pixels)).relu()).relu()
        detail = functional.pixel_shuffle(self.detail(fine), 2)
        return Depth.unstated(self._metres(_enlarge(self.coarse(maps), 4) + detail))

    def _patch_maps(self, tokens: Tensor) -> Tensor:
        maps: Tensor = self.context(
            self._laid_out(self.patches(tokens[:, 1:]) + self.summary(tokens[:, :1])).relu()
        )
        return maps

    def _laid_out(self, patches: Tensor) -> Tensor:
        return torch.unflatten(patches.transpose(1, 2), 2, self.grid)

    def _refined(self, maps: Tensor) -> Tensor:
        refined: Tensor = self.refine(functional.pixel_shuffle(self.split(maps), 2))
        return refined

    def _guided(self, pixels: Tensor) -> Tensor:
        size = (self.grid[0] * UPSCALE, self.grid[1] * UPSCALE)
        guide: Tensor = self.guide(functional.interpolate(pixels, size, mode="bilinear"))
        return guide

    def _metres(self, log_depth: Tensor) -> Tensor:
        # The clamp keeps FP16 finite; in training it would leave an overshoot without a gradient.
        return (
            TYPICAL_DEPTH * torch.exp(log_depth if self.training else log_depth.clamp(-4, 4))[:, 0]
        )


class SharpDecoder(Decoder):
    """Adds a view of the whole picture, steps in place of ramps, and its own deviations.

    Near an edge, each pixel may take the nearest or the farthest depth around it rather than
    something between. The added layers start at nothing, so a `Decoder`'s weights can go on here.
    """

    typical: Tensor

    def __init__(self, inputs: int, grid: tuple[int, int], width: int) -> None:
        super().__init__(inputs, grid, width)
        self.whole = nn.Sequential(nn.Dropout(0.2), nn.Linear(inputs + width, 64), nn.ReLU())
        self.setting = nn.Linear(64, width + 1)
        self.far = nn.Sequential(
            nn.Conv2d(width, 64, 1),
            nn.ReLU(),
            nn.Conv2d(64, 64, 3, padding=2, dilation=2),
            nn.ReLU(),
            nn.Conv2d(64, width, 3, padding=3, dilation=3),
        )
        self.within = nn.Linear(inputs, 16 * 8)
        self.hints = nn.Conv2d(8 + 2, 32, 1)
        self.spread = nn.Conv2d(32, 32, 3, padding=2, dilation=2)
        self.choice = nn.Conv2d(32, 8, 3, padding=1)
        self.trust = nn.Sequential(nn.Linear(64 + 2, 32), nn.ReLU(), nn.Linear(32, 2))
        self.register_buffer("typical", torch.tensor(TYPICAL_DEVIATIONS), persistent=False)
        for layer in (self.setting, self.far[-1], self.hints, self.spread, self.trust[-1]):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def forward(self, tokens: Tensor, pixels: Tensor) -> Depth:
        tokens = self.drop(tokens)
        maps = self._patch_maps(tokens)
        whole = self.whole(torch.cat([tokens[:, 0], maps.mean((2, 3))], 1))
        setting = self.setting(whole)[:, :, None, None]
        maps = maps + setting[:, 1:]
        maps = self._refined(maps + self.far(maps))
        coarse = self.coarse(maps).float()
        farthest, nearest = (
            sign * functional.max_pool2d(sign * coarse, 3, 1, 1) for sign in (1, -1)
        )
        # The middle of the depths around each place, their reach from it, and the place's own.
        around = torch.cat([(farthest + nearest) / 2, (farthest - nearest) / 2, coarse], 1)
        middle, reach, ramp = _enlarge(around, 2).chunk(3, 1)
        within = functional.pixel_shuffle(self._laid_out(self.within(tokens[:, 1:])), 4)
        hints = torch.cat([within, (ramp - middle) / (reach + 0.01), (8 * reach).tanh()], 1)
        fine = _enlarge(self.narrow(maps), 2) + self._guided(pixels) + self.hints(hints)
        fine = self.fuse(fine.relu()).relu()
        fine = fine + self.spread(fine)
        detail = functional.pixel_shuffle(self.detail(fine), 2)
        side, gate = functional.pixel_shuffle(self.choice(fine.relu()), 2).chunk(2, 1)
        middle, reach, ramp = _enlarge(around, 4).chunk(3, 1)
        step = middle + reach * (3 * (ramp - middle) / (reach + 0.01) + 4 * side).tanh()
        log_depth = ramp + (gate - 1).sigmoid() * (step - ramp) + detail + setting[:, :1]
        level = (coarse.mean((2, 3)) + setting[:, 0, 0]).detach()
        trust = self.trust(torch.cat([whole, level, level.abs()], 1)).float()
        return Depth(self._metres(log_depth), trust.exp() * self.typical)
