"""Results as JUnit XML: porter's own, pytest's and unittest's. Imports neither torch nor pytest."""

import re
import xml.etree.ElementTree as ET
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from xml.parsers import expat

from porter.errors import PorterError
from porter.results import outcomes
from porter.results.outcomes import FAILED, LABELS, PASSED, PASSES, Place, Result, Run
from porter.syntax.test_ids import join_id, split_all, split_first

NAME = "results.xml"
PREFIX = "porter."
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read(path: Path | str) -> list[Result]:
    return read_run(path).results


def read_run(path: Path | str) -> Run:
    run = Run()
    for line, element in _elements(path):
        if element.tag == "testcase":
            try:
                run.results.append(_result(element))
            except ValueError as error:
                raise _malformed(path, line, str(error)) from None
            element.clear()
        elif element.tag == "testsuite":
            run.facts.update(_properties(element))
    run.results = outcomes.distinct(run.results)
    return run


def properties(result: Result) -> list[tuple[str, str]]:
    """What JUnit has no place for. Plain pytest's files carry these too."""
    values = {
        "id": result.id,
        "outcome": result.outcome,
        "device": result.place.device,
        "chip": result.place.chip,
        "fallbacks": ", ".join(result.fallbacks),
        "patches": ", ".join(result.patches),
        "other-compiler": result.other_compiler,
        "before": result.before,
        "location": result.location,
        "statement": result.statement,
        "raised-in": result.raised_in,
        "rerun": result.rerun,
        "signatures": "\n".join(result.signatures),
        "owner": result.owner,
        "evidence": result.evidence,
    }
    return [(PREFIX + name, value) for name, value in values.items() if value]


def from_properties(pairs: Mapping[str, object], usual_outcome: str) -> Result:
    """The reverse of `properties`."""
    own = {
        name.removeprefix(PREFIX): str(v) for name, v in pairs.items() if name.startswith(PREFIX)
    }
    return replace(_described_by(own), outcome=own.get("outcome", usual_outcome))


def _described_by(own: Mapping[str, str]) -> Result:
    return Result(
        *split_first(own.get("id", "")),
        PASSED,
        place=Place(own.get("device", ""), own.get("chip", "")),
        fallbacks=tuple(filter(None, own.get("fallbacks", "").split(", "))),
        patches=tuple(filter(None, own.get("patches", "").split(", "))),
        other_compiler=own.get("other-compiler", ""),
        before=own.get("before", ""),
        location=own.get("location", ""),
        statement=own.get("statement", ""),
        raised_in=own.get("raised-in", ""),
        rerun=own.get("rerun", ""),
        signatures=tuple(own.get("signatures", "").splitlines()),
        owner=own.get("owner", ""),
        evidence=own.get("evidence", ""),
    )


def write(path: Path, run: Run) -> None:
    """In place, as pytest does: users name pipes and links too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_xml(run))


def mark_started(path: Path) -> None:
    """Replace the last run's results, so that they cannot pass for those of a killed run."""
    if path.is_file() or not path.exists():  # a pipe gets only the final results
        write(path, Run(facts={outcomes.UNFINISHED: outcomes.STILL_RUNNING}))


def to_xml(run: Run) -> bytes:
    failures = sum(result.outcome == FAILED for result in run.results)
    passes = sum(result.outcome in PASSES for result in run.results)
    root = ET.Element("testsuites")
    suite = _add(
        root,
        "testsuite",
        name="porter",
        tests=str(len(run.results)),
        errors="0",
        failures=str(failures),
        skipped=str(len(run.results) - passes - failures),
        time=f"{sum(result.seconds for result in run.results):.3f}",
    )
    _add_properties(suite, [(PREFIX + name, value) for name, value in run.facts.items()])
    for result in run.results:
        (*classes, name), parameters = split_all(result.test)
        module = result.file.removesuffix(".py").replace("/", ".")
        case = _add(
            suite,
            "testcase",
            classname=".".join([module, *classes]),
            name=name + parameters or result.file,
            time=f"{result.seconds:.3f}",
        )
        _add_properties(case, properties(result))
        if result.outcome not in PASSES:
            tag = "failure" if result.outcome == FAILED else "skipped"
            _add(case, tag, message=result.message).text = _printable(result.detail)
        case.tail = "\n"
    return ET.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"


def _printable(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def _add(parent: ET.Element, tag: str, **values: str) -> ET.Element:
    return ET.SubElement(parent, tag, {name: _printable(text) for name, text in values.items()})


def _add_properties(parent: ET.Element, pairs: list[tuple[str, str]]) -> None:
    holder = _add(parent, "properties")
    for name, value in pairs:
        _add(holder, "property", name=name, value=value)


def _elements(path: Path | str) -> Iterator[tuple[int, ET.Element]]:
    """Each element, with the line on which it starts, as it closes."""
    try:
        content = Path(path).read_bytes()
    except FileNotFoundError:
        raise PorterError(f"There are no results in {path}. Run `porter test`.") from None
    # XML allows nothing before its declaration, but a file pasted into an editor has blank lines.
    body = content.removeprefix(BOM_UTF8).lstrip()
    skipped = content[: len(content) - len(body)].count(b"\n")
    parser: ET.XMLPullParser[ET.Element] = ET.XMLPullParser(("start", "end"))
    starts: list[int] = []
    number = skipped + 1
    try:
        for number, line in enumerate([*body.splitlines(keepends=True), None], skipped + 1):
            parser.close() if line is None else parser.feed(line)
            for event, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, ET.Element)
                if event == "end":
                    yield starts.pop(), element
                elif starts or element.tag in ("testsuites", "testsuite"):
                    starts.append(number)
                else:
                    raise _malformed(path, number, f"it holds <{element.tag}>, not <testsuite>")
    except ET.ParseError as error:
        raise _malformed(path, skipped + error.position[0], expat.ErrorString(error.code)) from None
    except (LookupError, ValueError) as error:  # an encoding that expat cannot read
        raise _malformed(path, number, str(error)) from None


def _malformed(path: Path | str, line: int, cause: str) -> PorterError:
    return PorterError(
        f"{path}:{line}: not a whole JUnit file: {cause}. "
        "Write it again with `porter test` or `pytest --junitxml`."
    )


def _properties(element: ET.Element) -> dict[str, str]:
    return {
        name.removeprefix(PREFIX): entry.get("value", "")
        for entry in element.iterfind("properties/property")
        if (name := entry.get("name", "")).startswith(PREFIX)
    }


def _result(case: ET.Element) -> Result:
    if not case.get("name"):
        raise ValueError("a <testcase> has no name")
    try:
        seconds = float((case.get("time") or "0").replace(",", ""))
    except ValueError:
        raise ValueError(f"the time of a <testcase> is {case.get('time')!r}") from None
    own = _properties(case)
    file, test = split_first(own["id"]) if "id" in own else _identify(case)
    result = replace(_described_by(own), file=file, test=test, seconds=seconds)
    for tag in ("failure", "error", "skipped"):
        if (found := case.find(tag)) is not None:
            detail = (found.text or "").strip("\n")
            message = found.get("message", "")
            if message in ("", "collection failure", "collection skipped"):
                message = outcomes.last_error(detail) or message
            outcome = outcomes.of_skip(message) if tag == "skipped" else FAILED
            result = replace(result, outcome=outcome, message=message, detail=detail)
            break
    if result.outcome != FAILED and own.get("outcome") in LABELS:
        return replace(result, outcome=own["outcome"])
    return result


def _identify(case: ET.Element) -> tuple[str, str]:
    """The file and test of another tool's <testcase>, whose class name is `folder.module.Class`."""
    name, dotted = case.attrib["name"], case.get("classname", "")
    if not dotted and "." in name:  # how pytest names a file that it could not collect
        name, dotted = "", name
    parts = [part for part in dotted.split(".") if part not in ("", "__main__")]
    first_class = len(parts)
    while first_class and parts[first_class - 1].lstrip("_")[:1].isupper():
        first_class -= 1
    module = "/".join(parts[:first_class])
    file = f"/{module}.py" if module else "/" + case.get("file", "unknown")
    for root in ("/generated/test/", "/upstream_tests/test/", "/test/", "/"):
        if root in file:
            file = "test/" + file.partition(root)[2]
            break
    return file, join_id(*parts[first_class:], name)
