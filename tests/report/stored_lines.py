"""Holds the excerpts of a review page against its workspace's files, with no code of porter's."""

import json
import re
from functools import cache


def data_of(page):
    blocks = re.findall(r'id="data-([^"]+)">(.*?)</script>', page.read_text())
    return {name: json.loads(text) for name, text in blocks}


def lines_in(path):
    text = path.read_bytes().decode("utf-8-sig", errors="replace") if path.exists() else ""
    return [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def follow(diff, old):
    """The new lines, the old number of each that the diff keeps, and the new lines of each edit."""
    new, kept, edits, at, last = [], {}, [], None, " "

    def keep(count):
        nonlocal at
        for line in old[at : at + count]:
            new.append(line)
            at += 1
            kept[len(new)] = at

    for line in lines_in(diff):
        if hunk := re.match(r"@@ -(\d+)(,0 )?", line):
            at = at or 0
            keep(int(hunk[1]) - (not hunk[2]) - at)
        elif at is None or line.startswith("\\"):
            continue
        elif line.startswith("+"):
            new.append(line[1:].removeprefix("\ufeff"))
            edits += [] if last == "+" else [set()]
            edits[-1].add(len(new))
        elif line.startswith("-"):
            at += 1
        else:
            keep(1)
        last = line[:1]
    at = at or 0
    keep(len(old))
    return new, kept, edits


class Port:
    """One file: upstream, the rules' output and the port, as the stored diffs link them."""

    def __init__(self, root, file):
        self.upstream = lines_in(root / "upstream_tests" / file)
        self.ruled, by_rules, _ = follow(root / f"patches/{file}.diff", self.upstream)
        manual = root / f"patches/{file}.manual.diff"
        self.final, self.by_hand, self.edits = follow(manual, self.ruled)
        self.kept = {new: by_rules[old] for new, old in self.by_hand.items() if old in by_rules}
        written = lines_in(root / "generated" / file)
        has_markers = any(line.startswith("<<<<<<<") for line in written)
        assert has_markers or self.final == written or not written, file
        if not self.upstream and file.endswith(".expect"):  # a copy for the NPU's class
            original = file.replace("NPU", "CUDA").replace("_npu", "_cuda")
            self.upstream, self.kept = lines_in(root / "upstream_tests" / original), None


def check_spans(spans, old, new, kept=None, edits=()):
    """`kept` has the old number of each new line that no diff changes."""
    sides = [], []
    for first_old, first_new, before, after in spans:
        olds = list(enumerate(before, first_old))
        news = list(enumerate(before if after is None else after, first_new))
        for shown, whole, side in (olds, old, sides[0]), (news, new, sides[1]):
            assert all(whole[n - 1 : n] == [text] for n, text in shown), "a line is not the file's"
            side += (n for n, _ in shown)
        if kept is None:
            continue
        if after is None:
            # If a hand edit undoes a rule, neither diff keeps the line.
            assert all(
                kept.get(n) == o or (n not in kept and o not in kept.values())
                for (o, _), (n, _) in zip(olds, news, strict=True)
            ), "two lines are drawn as one"
            continue
        numbers = {n for n, _ in news}
        assert numbers.isdisjoint(kept), "an unchanged line is drawn as added"
        assert {n for n, _ in olds}.isdisjoint(kept.values()), "a kept line is drawn as removed"
        if before and after:
            assert all(e <= numbers for e in edits if e & numbers), "part of an edit is missing"
    assert all(side == sorted(set(side)) for side in sides), "a line is drawn twice"
    return sides


def check_page(page, root, base=None):
    """Returns how many excerpts of each kind it has checked. `base` is a checkout of the base."""
    data, port, counts = data_of(page), cache(Port), {}
    report, branch = data["report"], data["report"]["branch"] or {}

    def check(kind, about, spans, *files):
        counts[kind] = counts.get(kind, 0) + 1
        try:
            assert spans, "it shows no code"
            return check_spans(spans, *files)
        except AssertionError as error:
            raise AssertionError(f"{kind} {about}: {error}\n{spans}") from None

    def check_port(kind, about, spans, file):
        return check(kind, about, spans, file.upstream, file.final, file.kept, file.edits)

    findings = [(root, each) for each in report["findings"]]
    for folder, each in findings + [(base, each) for each in branch.get("resolved", ())]:
        finding, (old_mark, new_mark) = each["finding"], each["marks"]
        if each["sides"] == ["Upstream", "Port"] and finding["line"]:
            file = port(folder, finding["file"])
            olds, news = check_port("findings", finding, each["spans"], file)
            assert old_mark in (0, *olds) and new_mark in (0, *news), finding
            lost = finding["upstream_line"]
            if lost not in file.kept.values() and lost not in olds:
                assert not old_mark and not finding["finding"].startswith("lost-"), finding
    for name, rewrites in data["rewrites"].items():
        for rewrite in rewrites:
            check_port("rewrites", (name, *rewrite[:3]), rewrite[5], port(root, name))
    changes = branch.get("edits", [{"edit": edit, "against_base": False} for edit in data["edits"]])
    for change in changes:
        edit, file = change["edit"], port(root, change["edit"]["file"])
        sides = file.ruled, file.final, file.by_hand
        if change["against_base"]:
            sides = port(base, edit["file"]).final, file.final
        check(change.get("status", "edits"), (edit["file"], edit["line"]), edit["spans"], *sides)
    for change in branch.get("rule_output", ()):
        sides = (port(folder, change["file"]).ruled for folder in (base, root))
        check("rule output", change["file"], change["spans"], *sides)
    return counts
