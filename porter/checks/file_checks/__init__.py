"""The checks of one ported file. Each module here is one, and nothing else registers it.

A check has a function `find(file: PortedFile)` that yields findings. It runs on files with hand
edits, and on all ported files if it sets `ALSO_WITHOUT_HAND_EDITS = True`.
"""

from importlib import import_module
from pkgutil import iter_modules

ALL = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
