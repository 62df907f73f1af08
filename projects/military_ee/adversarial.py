"""FGM (section 3.2.4): training on the worst small change to a text's embeddings as well."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_LOSS_SCALE = 256  # keeps fp16 gradients from vanishing; only their direction is used


def with_fgm(
    loss_of: Callable[[], Tensor], embeddings: nn.Module, owners: Tensor, length: float
) -> tuple[Tensor, Tensor]:
    """The loss, and the loss after each window's embeddings moved `length` up its gradient.

    `owners` is `[rows, width]`, as in `TextBatch`. The usual recipe moves the embedding table by
    its `.grad`, which by then is scaled, accumulated over batches or averaged over ranks. This
    touches no weight and no `.grad`, and leaves one backward pass to the trainer.
    """
    seen: list[Tensor] = []

    def remember(_: nn.Module, __: Any, output: Tensor) -> None:
        seen.append(output)

    with embeddings.register_forward_hook(remember):
        clean = loss_of()
    with torch.autocast(owners.device.type, enabled=False):
        (gradient,) = torch.autograd.grad(clean * _LOSS_SCALE, seen[0], retain_graph=True)
        gradient = gradient.float().nan_to_num(0, 0, 0)
        squares = gradient.new_zeros(owners.numel() + 1)
        squares.index_add_(0, owners.flatten(), gradient.square().sum(-1).flatten())
        step = length * gradient / squares.sqrt().clamp(min=1e-12)[owners, None]
    with embeddings.register_forward_hook(lambda _, __, output: output + step):
        return clean, loss_of()
