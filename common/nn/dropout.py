"""Dropout for CPUs, where drawing the mask is most of the cost."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


def drop(states: Tensor, p: float) -> Tensor:
    """torch draws a random number for each element; this cuts four from every 64 random bits."""
    if not (states.is_cpu and 0 < p < 1):
        return nn.functional.dropout(states, p)
    bits = torch.empty(-(-states.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[: states.numel()].view(states.shape)
    kept = draws.ge_(int(p * _LEVELS) - _LEVELS // 2)  # in place: booleans are slow to convert
    return states * kept.to(states.dtype) * (1 / (1 - p))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return drop(input, self.p) if self.training else input


def speed_up_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
