"""Refusing a job that would not fit in memory."""

import math

import jax
import psutil

from airschool.compiling.devices import Device
from airschool.core.errors import SMALLER, InputError

LEAST_ADDRESS_SPACE = 2e9  # bytes


def check(needed: int, device: Device) -> None:
    statistics = device.memory_stats()
    available = statistics["bytes_limit"] if statistics else _available()
    if needed > available:
        raise InputError(
            f"These settings need {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. "
            f"{SMALLER}"
        )


def require_address_space() -> None:
    """Under a low `ulimit -v`, XLA aborts the whole process, and nothing could explain why."""
    if (limit := _address_limit()) < LEAST_ADDRESS_SPACE:
        raise InputError(
            f"This process may use only {limit / 1e9:.1f} GB of address space, and JAX needs "
            f"{LEAST_ADDRESS_SPACE / 1e9:.0f} GB or more. Raise the limit (`ulimit -v`)."
        )


def needed_by(program: jax.stages.Compiled) -> int:
    use = program.memory_analysis()
    return use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes if use else 0


def _available() -> int:
    """The least that the machine and this process's own limits leave."""
    room = _address_limit() - psutil.Process().memory_info().vms
    return int(max(0, min(psutil.virtual_memory().available, room)))


def _address_limit() -> float:
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0] if hasattr(process, "rlimit") else -1
    return math.inf if limit < 0 else limit
