"""Dropout for CPUs, where drawing the mask is most of the cost."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """torch draws a random number for each element; this cuts four from every 64 random bits."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        kept = draws >= int(self.p * _LEVELS) - _LEVELS // 2
        return input * kept.to(input.dtype) * (1 / (1 - self.p))


def speed_up_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
