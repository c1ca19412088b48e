"""Turns the targets that users type into files and tests."""

import os
import sys
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct

from porter.errors import PorterError
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import split_first
from porter.workspace import file_lists
from porter.workspace.layout import Workspace, file_of


class Target(Struct, frozen=True):
    path: str
    test: str = ""  # `Class` or `Class::test`


def resolve(
    workspace: Workspace,
    typed: Iterable[str],
    known: Collection[str],
    in_folders: Collection[str] | None = None,
) -> list[Target]:
    """The `known` files that were typed. A folder stands for its files among `in_folders`."""
    targets = []
    for text in typed:
        name, test = split_first(text.strip())
        if _is_list(workspace, name):
            targets += _from_list(name, test, known)
            continue
        spellings = _spellings(workspace, name)
        if path := next((path for path in spellings if path in known), None):
            targets.append(Target(path, test))
        elif (folder := _folder(spellings, known)) is not None:
            if test:
                raise PorterError(f"{name} is a folder, so it has no {test}. Name a file.")
            members = known if in_folders is None else in_folders
            targets += [Target(path) for path in sorted(members) if path.startswith(folder)]
        else:
            targets.append(Target(_by_base_name(name, known), test))
    return list(dict.fromkeys(targets))


def as_defined(workspace: Workspace, target: Target) -> Target:
    """The class or test of the source, for an id such as `TestFooNPU::test_add_npu_int8`."""
    owner, method = split_first(target.test)
    if not owner:
        return target
    names = RunningNames(outline(workspace.read(workspace.upstream, target.path) or b""))
    defined = names.source_class(owner)
    if defined in (owner, ""):
        return target
    found = names.source_tests(target.test) if method else [defined]
    return Target(target.path, found[0]) if len(found) == 1 else target


def _is_list(workspace: Workspace, name: str) -> bool:
    """A list may be anywhere, but a YAML file among the tests is their data."""
    if not name.lower().endswith(file_lists.SUFFIXES) or not os.path.isfile(name):
        return False
    return not any(
        map(Path(name).resolve().is_relative_to, (workspace.upstream, workspace.generated))
    )


def _from_list(name: str, category: str, known: Collection[str]) -> list[Target]:
    """A list is often made for another release, so a file that is not here is no error."""
    listed = file_lists.listed_files(Path(name), category, known)
    present = [Target(path) for path in listed if path in known]
    if not present:
        raise PorterError(
            f"none of the files in {name} is here. Run `porter sync` and `porter apply`."
        )
    for path in listed:
        if path not in known:
            print(f"{name}: left out, because there is no such file here: {path}", file=sys.stderr)
    return present


def _spellings(workspace: Workspace, name: str) -> list[str]:
    """The paths that `name` could be, the likeliest first; "" is the whole workspace."""
    if not name:
        raise PorterError("a target is empty. Name a file, such as test_cuda.py.")
    name = name.replace("\\", "/")
    folders = (workspace.upstream, workspace.patches, workspace.generated)
    here = os.path.join(os.path.realpath(os.path.dirname(name)), os.path.basename(name))
    paths = []
    for full in (os.path.normpath(here), os.path.normpath(workspace.root / name)):
        if full == str(workspace.root):
            paths.append("")
        for folder in folders:
            if f"{full}/".startswith(f"{folder}/"):
                paths.append(full.removeprefix(str(folder)).lstrip("/"))
    plain = os.path.normpath(name)
    if not paths and (os.path.isabs(plain) or plain.partition("/")[0] == ".."):
        raise PorterError(f"{name} is outside the workspace. Name a path under test/.")
    paths += [f"test/{plain}", plain]
    return [*paths, *map(file_of, paths)]


def _folder(spellings: list[str], known: Collection[str]) -> str | None:
    for path in spellings:
        if path in ("", "test") or any(other.startswith(f"{path}/") for other in known):
            return path and f"{path}/"
    return None


def _by_base_name(name: str, known: Collection[str]) -> str:
    for ending in f"/{name}.py", f"/{name}":
        if f"test{ending}" in known:
            return f"test{ending}"
        if found := sorted(path for path in known if path.endswith(ending)):
            if len(found) > 1:
                raise PorterError(f"{name} is ambiguous. Name one of: {_listed(found)}")
            return found[0]
    names: dict[str, list[str]] = {}
    for path in known:
        names.setdefault(os.path.basename(path), []).append(path)
    close = get_close_matches(os.path.basename(name), names, n=3, cutoff=0.7)
    if not close:
        raise PorterError(f"there is no {name}. If upstream has it, run `porter sync`.")
    candidates = [path for base in close for path in sorted(names[base])]
    raise PorterError(f"there is no {name}. Did you mean: {_listed(candidates)}")


def _listed(paths: list[str]) -> str:
    return ", ".join(path.removeprefix("test/") for path in paths[:12])
