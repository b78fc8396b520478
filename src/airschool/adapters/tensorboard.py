"""A run's metrics as TensorBoard events."""

from pathlib import Path

from airschool.core.errors import InputError
from airschool.runs.run import Run


def write(run: Run) -> Path:
    """Writes all up to the last checkpoint into the run's `tensorboard` folder, replacing what it had."""
    try:
        from tensorboardX import SummaryWriter
    except ImportError:
        raise InputError(
            "This needs the tensorboard extra. In a clone: pip install '.[tensorboard]'"
        ) from None
    rows, folder = run.metrics(), run.path / "tensorboard"
    earlier = [*folder.glob("events.out.tfevents.*.airschool")]
    try:
        for file in earlier:
            file.unlink()
        with SummaryWriter(str(folder.resolve()), filename_suffix=".airschool") as writer:
            for row in rows:
                for name in row.keys() - {"steps"}:
                    writer.add_scalar(name.replace(".", "/"), row[name], int(row["steps"]))
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return folder
