"""A run's metrics as TensorBoard events."""

import tempfile
import time
from pathlib import Path

from airschool.core.errors import InputError
from airschool.runs.run import Run


def write(run: Run) -> Path:
    """Writes all up to the last checkpoint into the run's `tensorboard` folder, replacing what it had."""
    try:
        from tensorboardX import event_file_writer, summary
        from tensorboardX.proto.event_pb2 import Event
    except ImportError:
        raise InputError(
            "This needs the tensorboard extra. In a clone: pip install '.[tensorboard]'"
        ) from None
    rows, folder = run.metrics(), run.path / "tensorboard"
    try:
        # Its usual writer works on a thread, and waits for ever if that cannot write.
        with tempfile.TemporaryDirectory(dir=run.path) as draft:
            writer = event_file_writer.EventsWriter(f"{Path(draft).resolve()}/events", ".airschool")
            for row in rows:
                for name in row.keys() - {"steps"}:
                    scalar = summary.scalar(name.replace(".", "/"), row[name])
                    writer.write_event(Event(summary=scalar, step=int(row["steps"]), wall_time=time.time()))
            writer.close()
            folder.mkdir(exist_ok=True)
            for earlier in folder.glob("events.out.tfevents.*.airschool"):
                earlier.unlink()
            (written,) = Path(draft).iterdir()
            written.replace(folder / written.name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return folder
