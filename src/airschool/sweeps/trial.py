"""What a worker does: train one run, either where it lies or from a copy that was sent to it."""

import tempfile
from pathlib import Path

from airschool.runs.folder import Folder, write_atomically
from airschool.runs.run import load

SELECTION_SEED = 1  # Points are ranked on these episodes, and reported on those that every run ends with.
# What training changes in a folder. The last marks the trial as finished, so it is written last.
RESULTS = "run.json", "metrics.jsonl", "checkpoint.safetensors", "evaluation.json", "selection.json"


def train(path: Path, task: str | None, ranked: bool) -> None:
    run = load(path, task)
    run.train()
    Folder(path).save_result("selection", run.evaluate(seed=SELECTION_SEED)["policy"] if ranked else {})


def pack(path: Path) -> dict[str, bytes]:
    files = [path / name for name in RESULTS] + [*path.glob("files/*")]
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files if file.exists()}


def unpack(files: dict[str, bytes], path: Path) -> None:
    for name, content in files.items():
        (path / name).parent.mkdir(exist_ok=True)
        write_atomically(path / name, content)


def train_copy(files: dict[str, bytes], own_task: tuple[str, bytes] | None, ranked: bool) -> list[bytes]:
    """`own_task` is the name of a user's class, and its file. Returns the content of `RESULTS`."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch)
        unpack(files | ({"task.py": own_task[1]} if own_task else {}), path)
        train(path, f"{path / 'task.py'}:{own_task[0]}" if own_task else None, ranked)
        return [(path / name).read_bytes() for name in RESULTS]
