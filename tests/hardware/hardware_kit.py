"""Runs porter's hardware path over the stand-in CANN, and reads the calls that the stand-in got."""

import os
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

SITE = Path(__file__).with_name("site")
# For the ported files: each test names itself, with its process, in the record of calls.
MARKS = """
    import os, pytest

    def mark(name):
        with open(os.environ["PORTER_SIM_CALLS"], "a") as calls:
            calls.write(f"{os.getpid()}\\tmark {name}\\t-1\\n")

    @pytest.fixture(scope="session", autouse=True)
    def marked_after_imports():
        mark("set-up")

    @pytest.fixture(autouse=True)
    def marked(request):
        mark(request.node.name)
"""


class Call(NamedTuple):
    pid: int
    name: str
    device: int


class Machine:
    """`planted` is Python code that each process runs at its start."""

    def __init__(self, project, planted="", **variables):
        self.project = project
        self.record = project.root.parent / "calls"
        self.record.write_text("")
        temporary = project.root.parent / "tmp"
        temporary.mkdir(exist_ok=True)
        inherited = {k: value for k, value in os.environ.items() if not k.startswith("HCCL_")}
        self.environment = {
            **inherited,
            "PYTHONPATH": os.pathsep.join([str(SITE), os.environ.get("PYTHONPATH", "")]).rstrip(
                ":"
            ),
            "TMPDIR": str(temporary),
            "PORTER_DEVICE": "npu",
            "PORTER_SIM_DEVICES": "8",
            "PORTER_SIM_CALLS": str(self.record),
            "PORTER_PLANTED": textwrap.dedent(planted),
            **variables,
        }

    def porter_test(self, *arguments, code=0):
        return self.project.porter("test", *arguments, code=code, env=self.environment)

    def python(self, code):
        return self.project.run(sys.executable, "-c", textwrap.dedent(code), env=self.environment)

    def calls(self):
        rows = (line.split("\t") for line in self.record.read_text().splitlines())
        return [Call(int(pid), name, int(device)) for pid, name, device in rows]

    def opened_by_mark(self):
        """The devices that were opened after each mark, before the process's next one."""
        opened, marks = {}, {}
        for call in self.calls():
            if call.name.startswith("mark "):
                marks[call.pid] = call.name.removeprefix("mark ")
            elif call.name == "open":
                opened.setdefault(marks.get(call.pid, "no mark"), []).append(call.device)
        return opened
