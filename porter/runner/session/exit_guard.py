"""Keeps a test that ends the process with status 0 from making a plain pytest run look green."""

import ctypes
import os
import posix
from typing import NoReturn

import pytest

_ExitHandler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class ExitGuard:
    def __init__(self) -> None:
        self._pid = os.getpid()
        self._exit = os._exit
        self._terminal = os.dup(2)  # pytest captures descriptor 2 while a test runs
        self._step = "collection"
        self._session: pytest.Session | None = None  # set when the run has finished
        self._handler = _ExitHandler(self._on_native_exit)
        self._token = ctypes.cast(self._handler, ctypes.c_void_p)
        os._exit = posix._exit = self._guarded_exit
        ctypes.CDLL(None)["__cxa_atexit"](self._handler, None, self._token)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._step = nodeid

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_unconfigure(self) -> None:
        self._step = ""
        ctypes.CDLL(None)["__cxa_finalize"](self._token)  # Python must not be called after its end

    def _guarded_exit(self, status: int) -> NoReturn:
        if os.getpid() == self._pid and status % 256 == 0:
            if self._session is not None:  # a test's atexit handler called this
                status = int(self._session.exitstatus)
            elif self._step:
                self._fail_the_run("os._exit(0)")
        self._exit(status)

    def _on_native_exit(self, _: object) -> None:
        if os.getpid() == self._pid and self._step and self._session is None:
            self._fail_the_run("exit()")

    def _fail_the_run(self, call: str) -> NoReturn:
        message = (
            f"\nporter: {self._step} called {call}, which ended the run early. "
            "Run `porter test`, which goes on in a new process.\n"
        )
        os.write(self._terminal, message.encode(errors="replace"))
        self._exit(1)
