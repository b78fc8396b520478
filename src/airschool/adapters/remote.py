"""A stepper in a process of its own, for a forked worker in which JAX cannot run.

Gymnasium's asynchronous vector environment forks its workers after it has made one environment itself.
"""

import contextlib
import functools
import multiprocessing
import pickle
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from airschool.core import own_code
from airschool.core.errors import AirschoolError, InputError


class Remote:
    """Has the attributes and methods of what `make(task, *arguments)` returns there."""

    def __init__(self, make: Callable[..., Any], task: object, *arguments: Any) -> None:
        kind = task if isinstance(task, type) else type(task)
        if kind.__module__ == "__main__" or "<locals>" in kind.__qualname__:
            raise InputError(
                f"A forked worker cannot use JAX, and cannot hand {kind.__name__} to a process that can. "
                'Give the task as "FILE.py:Class", or use `context="spawn"` or `airschool.gym.VectorEnv`.'
            )
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            command = [sys.executable, "-m", __name__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True)
        self._connection.send(sys.path)
        self.task, self.observation_size = self._ask((own_code.Reload(kind), make, task, *arguments))[1:]

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        return self._ask((method, *arguments))

    def _ask(self, request: tuple[Any, ...]) -> Any:
        try:
            self._connection.send(request)
            answer = self._connection.recv()
        except EOFError, OSError:
            raise AirschoolError("The process that steps this environment has died.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve(connection: Connection) -> None:
    """It ends when the worker does, since that closes the connection."""
    sys.path[:] = connection.recv()
    stepper = None
    while True:
        request = connection.recv_bytes()
        try:
            if stepper is None:
                _, make, *arguments = pickle.loads(request)
                stepper = make(*arguments)
                reload = own_code.Reload(type(stepper.task))
                connection.send((reload, stepper.task, stepper.observation_size))
            else:
                method, *arguments = pickle.loads(request)
                connection.send(getattr(stepper, method)(*arguments))
        except Exception as error:
            connection.send(error)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, BrokenPipeError):
        _serve(Connection(int(sys.argv[1])))
