"""Which slow imports can be done before a test file is loaded, without changing what it sees.

That is safe for the imports that a file makes before it does anything that could affect them,
such as setting an environment variable. Whatever is not known to be harmless ends that part.

`of_file` is a guess, because only a run shows which helpers a file loads. Each worker checks it.
"""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

from porter.analysis.scopes import Import, modules
from porter.syntax.outline import outline

TORCH = "torch"
_HARNESS = "torch.testing._internal."
_COMMON = _HARNESS + "common_utils"
_OPINFO = _HARNESS + "common_methods_invocations"
_DISTRIBUTED = _HARNESS + "common_distributed"
_DTENSOR = _HARNESS + "distributed._tensor.common_dtensor"
_FSDP = _HARNESS + "common_fsdp"
_USING_OPINFO = (_OPINFO, _HARNESS + "common_modules", _HARNESS + "common_optimizers")
_USING_DISTRIBUTED = (_DISTRIBUTED, _DTENSOR, _FSDP)
_NPU_TESTING = "torch_npu.testing"
# In the order in which they are preloaded, each with the modules whose import includes it.
_SLOW = {
    TORCH: ("torch", "torch_npu", "functorch", "porter.runtime.npu_support"),
    _COMMON: (_COMMON, *_USING_OPINFO, *_USING_DISTRIBUTED),
    _NPU_TESTING: (_NPU_TESTING,),
    _OPINFO: _USING_OPINFO,
    _DISTRIBUTED: _USING_DISTRIBUTED,
    _DTENSOR: (_DTENSOR,),
    _FSDP: (_FSDP,),
    "scipy.stats": ("scipy.stats",),
}
_HARMLESS_CALLS = (
    *("os.path.", "os.getenv", "os.environ.get", "sys.path.", "sys.exit", "print", "str"),
    *("Path", "pathlib.Path", "logging.getLogger", "TypeVar", "namedtuple"),
    *("pytest.fixture", "pytest.hookimpl"),
    *("dist.is_available", "c10d.is_available", "torch.distributed.is_available"),
)


class _MayAffectImports(Exception):
    pass


def of_file(file: Path, top: Path) -> tuple[str, ...]:
    """The modules to import first. Empty for a file that needs a fresh interpreter."""
    folders = [folder for folder in file.parents if folder.is_relative_to(top)]
    earlier = [folder / "conftest.py" for folder in reversed(folders)]
    packages = next(n for n, f in enumerate(file.parents) if not (f / "__init__.py").is_file())
    earlier += [folder / "__init__.py" for folder in reversed(folders[:packages])]
    imported: list[str] = []
    seen: set[Path] = set()
    try:
        for each in (*filter(Path.is_file, earlier), file):
            imported += _leading_imports(each, folders, seen)
    except _MayAffectImports:
        pass
    wanted = included_in(imported)
    if _NPU_TESTING in wanted and _OPINFO in wanted:  # it changes OpInfos, so order matters
        wanted = wanted[: wanted.index(_NPU_TESTING)]
    return wanted if TORCH in wanted else ()


def included_in(imported: Iterable[str]) -> tuple[str, ...]:
    """The slow modules that these imports load."""
    names = [f"{name}." for name in imported]
    return tuple(
        module
        for module, through in _SLOW.items()
        if any(name.startswith(f"{other}.") for other in through for name in names)
    )


def is_harmless(file: Path, line: int | None) -> bool:
    """Whether running the file up to this line, or all of it, cannot affect a later import."""
    head, is_whole = _head(file.read_bytes())
    if not is_whole and (line is None or not head or line > (head[-1].end_lineno or 0)):
        return False
    run = [statement for statement in head if line is None or statement.lineno <= line]
    return all(_is_harmless(node) for statement in run for node in _run_at_import(statement))


def _leading_imports(file: Path, folders: list[Path], seen: set[Path]) -> Iterator[str]:
    """The modules that the file is sure to import, also through its helpers."""
    if file in seen:
        return
    seen.add(file)
    head, is_whole = _head(file.read_bytes())
    for statement in head:
        if not all(map(_is_harmless, _run_at_import(statement))):
            raise _MayAffectImports
        for node in _run_at_import(statement):
            for module, starts in _modules(node, file, folders):
                helpers = list(_files_of(module, starts))
                inner = chain(*(_leading_imports(helper, folders, seen) for helper in helpers))
                for name in inner if helpers else [module]:
                    if node is statement:  # an import under `if` or `try` may not happen
                        yield name
    if not is_whole:
        raise _MayAffectImports


@lru_cache(maxsize=256)
def _head(source: bytes) -> tuple[list[ast.stmt], bool]:
    """The statements to look at, and whether they are the whole file. Parsing all is slow."""
    found = outline(source)
    end = next((scope.start for scope in found.members("") if scope.line > 300), None)
    try:
        return ast.parse(b"".join(found.lines[:end])).body, end is None
    except (SyntaxError, ValueError, RecursionError):
        return [], False


def _run_at_import(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for child in ast.iter_child_nodes(node):
        if not (is_function and isinstance(child, ast.stmt)):
            yield from _run_at_import(child)


def _is_harmless(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return ast.unparse(node.func).startswith(_HARMLESS_CALLS)
    if isinstance(node, ast.Attribute | ast.Subscript):
        return isinstance(node.ctx, ast.Load) and ast.unparse(node) != "sys.modules"
    return all(ast.unparse(d).startswith("pytest.") for d in getattr(node, "decorator_list", ()))


def _modules(node: ast.AST, file: Path, folders: list[Path]) -> Iterator[tuple[str, list[Path]]]:
    """What an import statement may load, each with the folders in which a helper could be."""
    level = getattr(node, "level", 0)
    for module in modules(node) if isinstance(node, Import) else ():
        yield module.lstrip("."), [file.parents[level - 1]] if level else [file.parent, *folders]


def _files_of(module: str, starts: list[Path]) -> Iterator[Path]:
    if module.partition(".")[0] in ("torch", "torch_npu", "functorch", "porter"):
        return
    for folder in dict.fromkeys(starts):
        for part in module.split("."):
            folder /= part
            yield from filter(Path.is_file, (folder / "__init__.py", Path(f"{folder}.py")))
