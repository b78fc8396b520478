"""Refusing a job that would not fit in memory."""

import jax
import psutil

from airschool.compiling.devices import Device
from airschool.core.errors import SMALLER, InputError


def check(needed: int, device: Device) -> None:
    statistics = device.memory_stats()
    available = statistics["bytes_limit"] if statistics else _available()
    if needed > available:
        raise InputError(
            f"These settings need {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. "
            f"{SMALLER}"
        )


def needed_by(program: jax.stages.Compiled) -> int:
    use = program.memory_analysis()
    return use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes if use else 0


def _available() -> int:
    """The least that the machine and this process's own limits leave."""
    process, room = psutil.Process(), [psutil.virtual_memory().available]
    if hasattr(process, "rlimit"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            room.append(max(0, limit - process.memory_info().vms))
    return min(room)
