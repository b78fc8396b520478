"""Compiling: off the main thread, so that Ctrl-C is heard and several programs compile at once."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal

import jax

from airschool.compiling import cache, devices, forks
from airschool.compiling.devices import Device

# Less effort compiles sooner and runs slower, which pays for a program that runs briefly.
type Effort = Literal["full", "less", "none"]

# Each program is itself compiled on several cores, so more at once would only add to the peak of memory.
_compilers = ThreadPoolExecutor(2)


def in_background[Result](function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


def jit[Result](function: Callable[..., Result], effort: Effort = "full") -> Callable[..., Result]:
    """`jax.jit` for the CPU, with our cache. Each call pays to look there, so `prepare` a hot path."""
    return cache.in_use()(_jitted(function, effort, (), None))


def prepare(
    function: Callable[..., Any],
    *arguments: Any,
    effort: Effort = "full",
    donate: tuple[int, ...] = (),
    device: Device = None,
) -> Future[jax.stages.Compiled]:
    """Start compiling `function` for arguments like these. The arguments at `donate` are overwritten."""
    # Tracing holds Python's lock, so it gains nothing from a thread. Compiling releases it.
    lowered = _jitted(function, effort, donate, device).lower(*arguments)
    options = {"xla_cpu_prefer_vector_width": 512} if _tunable(device or devices.cpu()) else None
    return _compilers.submit(cache.in_use()(lowered.compile), options)


def _jitted(function: Callable[..., Any], effort: Effort, donate: tuple[int, ...], device: Device) -> Any:
    forks.require_jax()
    return _kept_jit(function, effort, donate, device or devices.cpu())


@functools.lru_cache(maxsize=64)
def _kept_jit(function: Callable[..., Any], effort: Effort, donate: tuple[int, ...], device: Device) -> Any:
    sides = ("in_shardings", "out_shardings") if device != jax.devices()[0] else ()
    placement: dict[str, Any] = dict.fromkeys(sides, jax.sharding.make_single_device_sharding(device))
    options = _options(effort) if _tunable(device) else None
    return jax.jit(function, donate_argnums=donate, compiler_options=options, **placement)


def _tunable(device: Device) -> bool:
    """XLA refuses an option that it does not know. Ours exist in JAX 0.12; later ones get none."""
    return device.platform == "cpu" and jax.__version_info__[:2] <= (0, 12)


def _options(effort: Effort) -> dict[str, Any]:
    if effort == "full":
        return {}
    return {
        "xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE",
        "xla_backend_optimization_level": 0 if effort == "none" else 1,
        "xla_llvm_disable_expensive_passes": True,
        "xla_cpu_parallel_codegen_split_count": os.cpu_count() or 1,
    }
