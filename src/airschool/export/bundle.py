"""Making an export, checking it, and only then writing it."""

import dataclasses
import importlib
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from airschool.core.errors import InputError, unknown
from airschool.export import quantise
from airschool.export.formats import FORMATS
from airschool.export.interface import ByObservation, interface_of
from airschool.export.job import Export, Job
from airschool.export.step import Step
from airschool.rollout.computer import FlightComputer


def export(
    computer: FlightComputer,
    about: str,
    format: str,
    out: Path,
    int8: bool = False,
    observation: bool = False,
) -> Export:
    """Writes into `out`, which must be new or empty."""
    check(format, out, int8)
    made = importlib.import_module(FORMATS[format.lower()]).export(
        job_for(computer, about, int8, observation)
    )
    _write(out, made.files)
    return made


def check(format: str, out: Path, int8: bool) -> None:
    """What can be refused before any work is done."""
    if format.lower() not in FORMATS:
        raise unknown("format", format, FORMATS)
    if int8 and format.lower() in ("nir", "px4-raptor"):
        raise InputError(f"The format {format} keeps its weights as real numbers. Leave --int8 out.")
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} already exists, and is never overwritten. Choose another folder.")


def job_for(computer: FlightComputer, about: str, int8: bool = False, observation: bool = False) -> Job:
    written = dataclasses.replace(computer, policy=quantise.rounded(computer.policy)) if int8 else computer
    return Job(computer, Step(ByObservation(written) if observation else interface_of(written)), about, int8)


def _write(out: Path, files: Mapping[str, bytes]) -> None:
    """All of the files, or none. They are drafted inside `out`, which may be the working folder."""
    made = [place for place in (out, *out.parents) if not os.path.lexists(place)]
    draft = out / f".{uuid.uuid4().hex}.draft"
    try:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        for entry in list(draft.iterdir()):
            entry.rename(out / entry.name)
    except OSError as error:
        shutil.rmtree(made[0] if made else draft, ignore_errors=True)
        raise InputError(f"Cannot write to {out}: {error.strerror}. Nothing was written.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
