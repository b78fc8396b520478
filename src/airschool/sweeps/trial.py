"""What a worker does: train one run, either where it lies or from a copy that was sent to it."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from airschool.config.sources import Kind, Source, Trusted
from airschool.core.files import write_atomically
from airschool.core.own_code import Origin
from airschool.runs.folder import Folder
from airschool.runs.run import open_run

SELECTION_SEED = 1  # Points are ranked on these episodes, and reported on those that every run ends with.
# What training changes in a folder. The last marks the trial as finished, so it is written last.
RESULTS = "run.json", "metrics.jsonl", "checkpoint.safetensors", "evaluation.json", "selection.json"


class Errand(NamedTuple):
    """What a worker needs to know beside the trial's folder."""

    own: dict[Kind, Source]  # the user's code
    ranked: bool
    accept_changes: bool


def train(path: Path, own: dict[Kind, str], ranked: bool, accept_changes: bool) -> None:
    """`own` names the user's code as FILE.py:Class."""
    run = open_run(path, Trusted({kind: [text] for kind, text in own.items()}), accept_changes)
    run.train()
    Folder(path).save_result("selection", run.evaluate(seed=SELECTION_SEED)["policy"] if ranked else {})


def pack(path: Path) -> dict[str, bytes]:
    files = [path / name for name in RESULTS] + [*path.glob("files/*")]
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files if file.exists()}


def unpack(files: dict[str, bytes], path: Path) -> None:
    for name, content in files.items():
        (path / name).parent.mkdir(exist_ok=True)
        write_atomically(path / name, content)


def train_copy(files: dict[str, bytes], own: dict[Kind, tuple[str, bytes]], ranked: bool) -> list[bytes]:
    """`own` holds the name of each class of the user's, and its file. Returns the content of `RESULTS`."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch)
        unpack(files | {f"{kind}.py": content for kind, (_, content) in own.items()}, path)
        origins = (
            Folder(path).description().model_dump(include={"origin", "learner_origin", "network_origin"})
        )
        # What those files import is installed here, not beside them, which would pass for a change.
        train(path, {kind: f"{path / kind}.py:{name}" for kind, (name, _) in own.items()}, ranked, True)
        Folder(path).describe(**{key: origin and Origin(*origin) for key, origin in origins.items()})
        return [(path / name).read_bytes() for name in RESULTS]
