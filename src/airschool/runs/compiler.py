"""Compiling: off the main thread, so that Ctrl-C is heard and several programs compile at once."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal

import jax
import psutil

from airschool.core.errors import InputError
from airschool.runs import cache, devices
from airschool.runs.devices import Device

CACHE_BYTES = 2**30

# Less effort compiles sooner and runs slower, which pays for a program that runs briefly. "none" compiles
# in a third of the time of "least", and runs at under half its speed.
Effort = Literal["full", "less", "least", "none"]

# Each program is itself compiled on several cores, so more at once would only add to the peak of memory.
_compilers = ThreadPoolExecutor(2)


def in_background(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


@functools.lru_cache(maxsize=64)
def jit(
    function: Callable[..., Any], effort: Effort = "full", donate: tuple[int, ...] = (), device: Device = None
) -> Any:
    """`jax.jit` with the persistent cache, for the CPU unless `device` is another.

    The arguments at `donate` are overwritten.
    """
    if not jax.config.values["jax_compilation_cache_dir"] and (folder := cache.private_folder()):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    device = device or devices.cpu()
    sides = ("in_shardings", "out_shardings") if device != jax.devices()[0] else ()
    placement: dict[str, Any] = dict.fromkeys(sides, jax.sharding.make_single_device_sharding(device))
    options = _options(effort) if _tunable(device) else None
    return jax.jit(function, donate_argnums=donate, compiler_options=options, **placement)


def prepare(
    function: Callable[..., Any],
    *arguments: Any,
    effort: Effort = "full",
    donate: tuple[int, ...] = (),
    device: Device = None,
) -> Future[jax.stages.Compiled]:
    """Start compiling `function` for arguments like these."""
    # Tracing holds Python's lock, so it gains nothing from a thread. Compiling releases it.
    lowered = jit(function, effort, donate, device).lower(*arguments)
    # Wide vectors are faster, but with them XLA's arctangent gives wrong answers before JAX 0.12.
    wide = _tunable(device or devices.cpu()) and "atan" not in lowered.as_text()
    return _compilers.submit(lowered.compile, {"xla_cpu_prefer_vector_width": 512} if wide else None)


def check_memory(needed: int, device: Device) -> None:
    statistics = device.memory_stats()
    available = statistics["bytes_limit"] if statistics else psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"These settings need {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. "
            "Use a smaller batch (`learner.envs`, or the steps flown for each update) or network."
        )


def memory_of(program: jax.stages.Compiled) -> int:
    use = program.memory_analysis()
    return use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes if use else 0


def _tunable(device: Device) -> bool:
    """XLA refuses an option that it does not know. Ours exist in JAX 0.10 and 0.12; later ones get none."""
    return device.platform == "cpu" and jax.__version_info__[:2] <= (0, 12)


def _options(effort: Effort) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if effort != "full":
        options |= {
            "xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE",
            "xla_backend_optimization_level": 0 if effort == "none" else 1,
            "xla_llvm_disable_expensive_passes": True,
            "xla_cpu_parallel_codegen_split_count": os.cpu_count() or 1,
        }
    if effort in ("least", "none") and jax.__version_info__[:2] == (0, 10):
        options["xla_cpu_use_fusion_emitters"] = False
    return options
