"""Run by Python at the start of each process that a ported test starts. See ../children.py."""

import contextlib
import os
import sys

here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]

# A test may start another installation of Python, which has no porter.
with contextlib.suppress(ImportError):
    from porter.runtime.activation import activate_in_child

    activate_in_child()

# This file hides any other sitecustomize, such as a distribution's or coverage's.
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ModuleNotFoundError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, this)
