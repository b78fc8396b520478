"""Making an export, checking it, and only then writing it."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax

from airschool.control.controller import Controller
from airschool.core.errors import InputError, unknown
from airschool.export import budget, c, compiled, crazyflie, onnx_model, quantise
from airschool.export.step import Step
from airschool.rollout import evaluation, scores
from airschool.runs import compiler
from airschool.runs.run import Run

FORMATS = ("c", "onnx", "crazyflie")
EPISODES = 500


class Exported(NamedTuple):
    files: list[Path]
    budget: list[budget.Line]
    scores: dict[str, Any] | None  # of the `original` and the `export`; None if it could not be flown


def export(run: Run, format: str, out: str | Path, int8: bool = False) -> Exported:
    """Writes into `out`, which must be new or empty."""
    format, out = format.lower(), Path(out).expanduser()
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} already exists, and is never overwritten. Choose another folder.")
    original, config = run.controller(), run.config
    step = Step(dataclasses.replace(original, policy=quantise.rounded(original.policy)) if int8 else original)
    about = f"{config.source.name} by {config.learner_name}" + (
        f", for {config.vehicle.name}" if config.vehicle else ""
    )
    if format == "onnx":
        files: Mapping[str, Any] = {"policy.onnx": onnx_model.model(step, about, int8)}
        return Exported(_written(out, files), [], _flown(run, original, step.controller) if int8 else None)
    if format == "crazyflie":
        crazyflie.check(step)
    source = c.source(step, about, int8)
    lines = budget.budget(source, step.fresh.nbytes)
    files = crazyflie.app(step, source, about, lines) if format == "crazyflie" else source.files
    command = compiled.host_compiler()
    flown = (
        _flown(run, original, compiled.Compiled(step, compiled.load(command, source.files)))
        if command
        else None
    )
    return Exported(_written(out, {name: text.encode() for name, text in files.items()}), lines, flown)


def _flown(run: Run, original: Controller, exported: Controller) -> dict[str, Any]:
    task = run.config.task
    starts = compiler.jit(evaluation.begin, "none")(task, evaluation.seeds(0, EPISODES))
    fly = compiler.jit(evaluation.fly, "least")
    job = compiler.in_background(fly, task, original, starts)
    results = {"export": jax.device_get(fly(task, exported, starts)), "original": job.result()}
    units = {name: measure.unit for name, measure in results["export"].measures.items()}
    return {"episodes": EPISODES, "units": units} | {
        name: scores.score(each) for name, each in results.items()
    }


def _written(out: Path, files: Mapping[str, bytes]) -> list[Path]:
    try:
        for name, content in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}.") from None
    return [out / name for name in files]
