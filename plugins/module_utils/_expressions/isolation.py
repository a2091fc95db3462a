"""Run an evaluator in a child process, since nothing else can stop native code or hide the environment from it."""

from __future__ import annotations

import atexit
import json
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .errors import ExpressionError, refuse_oversized

Evaluator = Callable[[str, Any], Any]

# Processor time, so that a busy controller does not fail sound expressions.
_PROCESSOR_SECONDS = 1
_CLOCK_SECONDS = 30
_MEMORY_BYTES = 1 << 30
_LONGEST_ANSWER = 8 << 20
_LONGEST_ERROR = 300
# The child has no collection loader. It imports module_utils from its directory, which may be inside a zip file.
_PLUGINS = str(Path(__file__).parents[2])
_BOOTSTRAP = """
import importlib, sys
_, module, name, *sys.path = sys.argv
from module_utils._expressions.isolation import serve
serve(getattr(importlib.import_module("module_utils._expressions." + module), name))
"""


class Isolated:
    """Evaluate expressions in one child process, started on first use. `load` runs there and returns the evaluator."""

    _child: subprocess.Popen[bytes] | None
    _lock: threading.Lock

    def __init__(self, load: Callable[[], Evaluator]) -> None:
        self._entry = load.__module__.rpartition(".")[2], load.__name__
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self._stop)

    def __call__(self, expression: str, data: Any) -> Any:
        refuse_oversized(expression)
        request = json.dumps([expression, data]).encode() + b"\n"
        with self._lock:
            answer = json.loads(self._exchange(request))
        if "error" in answer:
            raise ExpressionError(answer["error"])
        return answer["value"]

    def _exchange(self, request: bytes) -> bytes:
        if self._child is None or self._child.poll() is not None:
            self._stop()
            self._child = self._start()
        child = self._child
        if child.stdin is None or child.stdout is None:
            raise RuntimeError("the evaluator was started without pipes")
        line = b""
        try:
            with suppress(BrokenPipeError):
                child.stdin.write(request)
                child.stdin.flush()
                line = child.stdout.readline()
        finally:
            if not line.endswith(b"\n"):
                self._stop()
        if line.endswith(b"\n"):
            return line
        if child.returncode in (-signal.SIGPROF, -signal.SIGALRM):
            raise ExpressionError(f"the expression takes more than {_PROCESSOR_SECONDS} second; simplify it")
        raise ExpressionError("the expression ran out of memory or crashed its evaluator; simplify it")

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-c", _BOOTSTRAP, *self._entry, _PLUGINS, *filter(None, sys.path)]
        try:
            return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        except OSError as error:
            raise ExpressionError(f"cannot start {sys.executable} to evaluate it: {error.strerror}") from None

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(BrokenPipeError), child:
                child.kill()

    def _forget(self) -> None:
        self._child = None
        self._lock = threading.Lock()


def serve(load: Callable[[], Evaluator]) -> None:
    """Run the child process's loop, which answers each line of JSON with another."""
    os.environ.clear()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for kind, limit in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, _MEMORY_BYTES)):
        with suppress(ValueError):  # The limit is lower already, or the system has none.
            resource.setrlimit(kind, (limit, limit))
    for line in sys.stdin.buffer:
        print(_answer(load, *json.loads(line)), flush=True)


@contextmanager
def untimed() -> Iterator[None]:
    """Pause the child's processor-time limit, so that an import does not count against the expression."""
    left, _ = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, left)


def _answer(load: Callable[[], Evaluator], expression: str, data: Any) -> str:
    try:
        evaluator = load()
        signal.setitimer(signal.ITIMER_PROF, _PROCESSOR_SECONDS)
        signal.alarm(_CLOCK_SECONDS)
        answer = json.dumps({"value": evaluator(expression, data)})
        if len(answer) > _LONGEST_ANSWER:
            raise ExpressionError(f"the result is larger than {_LONGEST_ANSWER >> 20} MiB")
        return answer
    except ExpressionError as error:
        return json.dumps({"error": str(error)[:_LONGEST_ERROR]})
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
