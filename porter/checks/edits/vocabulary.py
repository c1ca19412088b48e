"""What the names in unittest, pytest and PyTorch's test harness mean."""

import re

ASSERTS = re.compile(
    r"_*(assert|check(?!point)|expect(?!ed)|verify|validate|compare)\w*|\w+_?[cC]heck"
    r"|fail|raises|warns|common|run_subtests"
)
EXPECTS_ERROR = re.compile(r"assertRaises\w*|raises")
CATCHES_FAILURES = {"AssertionError", "failureException", "Exception", "BaseException"}
# The calls without which a class of tests is never made, or a file's tests never start.
REGISTERS = re.compile(r"instantiate_\w*tests?|copy_tests|run_tests|main")
# A call on a line of its own with such a name prepares a test, and checks nothing.
PREPARES = re.compile(
    r"(?i)_*(set|reset|clear|init|seed|print|log|skip|register|enable|disable|load|import|add_?clean"
    r"|tear|destroy|clean|sync|warn|update|patch|mark|make|create|remove|raise_on|enter)\w*"
)
# The names of lists of tests or operators that are left out.
EXCLUSIONS = re.compile(r"(?i).*(skip|fail|block_?list|deny_?list|exclu|disabled|unsupported).*")
# Packages whose decorators, base classes and runners do what their names say.
FRAMEWORKS = ("unittest", "pytest", "torch", "torch_npu", "porter")
