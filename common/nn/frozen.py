"""A model that will only predict: what every batch would do to its weights is done once."""

import torch
from torch import Tensor, nn

from common.nn.text_encoder import TextEncoder

_LARGEST_HEAP_BLOCK = 31 * 2**20


class _BlockedLinear(nn.Module):
    """Its weights lie in the order in which oneDNN reads them. It rounds as `nn.Linear` does."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self.bias = linear.bias

    def forward(self, states: Tensor) -> Tensor:
        states = states.to(self._weight.dtype)
        return torch.ops.mkldnn._linear_pointwise(states, self._weight, self.bias, "none", [], "")


def freeze(model: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """After this the model runs only on `device`, under autocast to `dtype`."""
    for module in model.modules():
        if isinstance(module, nn.Linear):
            module.to(dtype)
    if not (device.type == "cpu" and dtype == torch.bfloat16):
        return
    # Other families may read their layers' weights themselves.
    for encoder in [m for m in model.modules() if isinstance(m, TextEncoder) and m.batcher.packs]:
        for name in [n for n, layer in encoder.named_modules() if type(layer) is nn.Linear]:
            encoder.set_submodule(name, _BlockedLinear(encoder.get_submodule(name)))  # type: ignore[arg-type]
    # glibc reuses memory for blocks as large as one that it has freed, and maps others anew.
    torch.empty(_LARGEST_HEAP_BLOCK, dtype=torch.uint8)
