"""Runs a porter command in a fork, which is quick enough for thousands of them."""

import os
import traceback

from porter.cli import main

KILLED, CRASHED = 9, 70


def porter(project, *arguments, die_at=None):
    """Run a command in a fork, which dies just before its `die_at`th change to the disk."""
    if (child := os.fork()) != 0:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code != CRASHED
        return code
    steps = iter(range(10_000))

    def mortal(call):
        return lambda *a, **k: os._exit(KILLED) if next(steps) == die_at else call(*a, **k)

    try:
        for name in ("replace", "unlink", "write"):
            setattr(os, name, mortal(getattr(os, name)))
        os.chdir(project.root)
        main(arguments)
    except SystemExit as done:
        os._exit(done.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(CRASHED)
