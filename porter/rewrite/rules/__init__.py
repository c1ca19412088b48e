"""One rule a file, found by listing this folder. Importing a rule imports libcst; this does not."""

import pkgutil

NAMES = tuple(sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)))
