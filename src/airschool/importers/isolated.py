"""Running another project's reader in a process of its own, within limits of time and memory.

A small file can ask MuJoCo or xacro for any amount of either, and neither can be stopped from within.
"""

import contextlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from airschool.core.errors import InputError

MAX_SECONDS = 10.0  # of the processor's time, so that a busy machine gives the same result
MAX_MEMORY = 1_000_000_000  # bytes
_ANSWER = "answer.json"
# All that Python needs to start. The rest of the environment is kept from the model.
_INHERITED = ("PYTHONHOME", "PYTHONPYCACHEPREFIX", "LD_LIBRARY_PATH", "SYSTEMROOT", "LANG", "LC_ALL")


def answer_of(module: str, path: Path, reader: str, *more: object) -> Any:
    """What `answer(path, *more)` in that module returns. `reader` names the library, for messages."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(place for place in sys.path if Path(place).is_absolute())
    environment |= {"OPENBLAS_NUM_THREADS": "1", "MUJOCO_GL": "disable"}
    command = [sys.executable, "-P", "-m", __name__, module, str(path.absolute()), json.dumps(more)]
    silent = subprocess.DEVNULL
    with tempfile.TemporaryDirectory() as folder:  # MuJoCo leaves a log where it runs.
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdin=silent, stdout=silent, stderr=silent
        ) as child:
            try:
                in_limits = _watch(child)
            finally:
                child.kill()
        file = Path(folder, _ANSWER)
        reply = json.loads(file.read_bytes()) if in_limits and child.returncode == 0 else {}
    if "answer" in reply:
        return reply["answer"]
    raise InputError(
        reply.get("error")
        or f"{reader} could not read {path} within the limits of {MAX_SECONDS:g} s and "
        f"{MAX_MEMORY / 1e9:g} GB. Remove whatever the model repeats or generates in bulk."
    )


def _watch(child: subprocess.Popen[bytes]) -> bool:
    """Wait for the child to end, or to pass a limit."""
    deadline = time.monotonic() + 6 * MAX_SECONDS
    while child.poll() is None:
        with contextlib.suppress(psutil.Error):  # It has just ended.
            process = psutil.Process(child.pid)
            if sum(process.cpu_times()[:2]) > MAX_SECONDS or process.memory_info().rss > MAX_MEMORY:
                return False
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _serve(module: str, path: Path, more: list[object]) -> None:
    if sys.platform == "linux":
        import resource

        # These hold between the parent's looks, and if the parent is killed.
        for kind, limit in ((resource.RLIMIT_AS, 2 * MAX_MEMORY), (resource.RLIMIT_CPU, 2 * MAX_SECONDS)):
            with contextlib.suppress(ValueError):  # The user's own limit is lower.
                resource.setrlimit(kind, (int(limit), int(limit)))
    try:
        reply = {"answer": importlib.import_module(module).answer(path, *more)}
    except InputError as error:
        reply = {"error": str(error)}
    except MemoryError:
        reply = {}
    except Exception as error:  # Nobody would see its traceback.
        reply = {"error": f"{path} could not be read: {type(error).__name__}: {str(error)[:300]}"}
    Path(_ANSWER).write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    _serve(sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3]))
