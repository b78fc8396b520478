"""Compiling: off the main thread, so that Ctrl-C is heard and several programs compile at once."""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import psutil

from airschool.core.errors import InputError
from airschool.runs import cache

CACHE_BYTES = 2**30


def in_background(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


@functools.cache
def jit(function: Callable[..., Any]) -> Any:
    """`jax.jit`, with the persistent cache and the options that suit our programs."""
    if not jax.config.jax_compilation_cache_dir and (folder := cache.private_folder()):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    # This preset stops XLA from copying shared arithmetic into every kernel that uses it.
    import os
    options = eval(os.environ.get("O", '{"xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}')) if jax.default_backend() == "cpu" else {}
    return jax.jit(function, compiler_options=options)


def prepare(function: Callable[..., Any], *arguments: Any) -> Future[jax.stages.Compiled]:
    """Start compiling `function` for arguments like these."""
    jitted = jit(function)
    return in_background(lambda: jitted.lower(*arguments).compile())


def check_memory(needed: int) -> None:
    statistics = jax.devices()[0].memory_stats()
    available = statistics["bytes_limit"] if statistics else psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"These settings need {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. "
            "Use a smaller batch (`learner.envs`, or the steps flown for each update) or network."
        )


def memory_of(program: jax.stages.Compiled) -> int:
    use = program.memory_analysis()
    return use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes if use else 0
