"""One training run on many processes, as `torchrun` starts them."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Otherwise glibc maps every large tensor anew, and page faults halve a CPU's speed."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, 2**30)


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def in_bfloat16_on_cpu() -> torch.autocast:
    """A CPU that has the instructions trains half as fast again. Any other would be far slower."""
    is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, enabled=is_native)


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def processes() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def agreed(value: Value) -> Value:
    """Return the first process's value. Clocks and disks differ, and all must act as one."""
    values = [value]
    if processes() > 1:
        distributed.broadcast_object_list(values)
    return values[0]


@contextmanager
def joined() -> Iterator[None]:
    if not distributed.is_torchelastic_launched():
        yield
        return
    device = best_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()
