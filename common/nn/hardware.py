"""The fastest safe arithmetic for the hardware at hand."""

import ctypes
import os
import platform
from dataclasses import is_dataclass, replace
from typing import TypeVar, cast

import torch

Batch = TypeVar("Batch")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def best_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it, fp16 on older GPUs, else fp32."""
    if device.type == "cuda":
        # Not is_bf16_supported(), which by default counts a slow emulation.
        return (
            torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
        )
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, dtype: torch.dtype | None = None) -> torch.autocast:
    dtype = dtype or best_dtype(device)
    is_mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if is_mixed else None, enabled=is_mixed)


def to_device(batch: Batch, device: torch.device) -> Batch:
    """A dataclass with its tensors, and those of the dataclasses in it, on `device`."""
    if isinstance(batch, torch.Tensor):
        return cast(Batch, batch.to(device, non_blocking=device.type == "cuda"))
    if not is_dataclass(batch) or isinstance(batch, type):
        return batch
    return replace(batch, **{name: to_device(part, device) for name, part in vars(batch).items()})


def tune_cpu_memory() -> None:
    """Make each batch on a CPU reuse the last one's memory. Call it before the first."""
    # oneDNN caches a kernel for each shape. Ours change with every batch, so a large cache only
    # scatters dead kernels over the heap, which then grows and is slow to search.
    for capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(capacity, "64")
    # glibc would hand large tensors' pages back to the system, only to fault them in again.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)
