"""Random hand edits meet random upstream changes, and `ast` judges where each edit ends up.

Every statement has a hidden identity that upstream's changes keep. The files are built from few
different lines, so that equal statements and equal blocks are common.
"""

import ast
import copy
import os
import random
from dataclasses import dataclass, field
from itertools import count

from porter.patching.hand_edits import find_hand_edits
from porter.patching.merge import carry

LINES = ["x = make(1)", "y = total(x)", "z = y * 2", "check(y, 3)", "check(z, 6)", "free(x)"]
HEADERS = ["if half:", "for size in sizes:", "with mode('fast'):", "with mode('exact'):"]
ids = count()


@dataclass(eq=False)
class Node:
    text: str
    body: list = field(default_factory=list)
    otherwise: list = field(default_factory=list)
    id: int = field(default_factory=lambda: next(ids))


def render(nodes, depth=0):
    out = ""
    for node in nodes:
        out += "\n" if node.text.startswith(("def ", "class ")) else ""
        out += "".join("    " * depth + line + "\n" for line in node.text.split("\n"))
        if node.text.endswith(":"):
            out += render(node.body or [Node("pass")], depth + 1)
        if node.otherwise:
            out += "    " * depth + "else:\n" + render(node.otherwise, depth + 1)
    return out


def places(nodes, chain=()):
    """Each statement, the list that holds it, and the blocks around it."""
    for node in nodes:
        yield node, nodes, chain
        yield from places(node.body, (*chain, node.text))
        yield from places(node.otherwise, (*chain, f"else of {node.text}"))


def statements(rng, depth=0):
    found = []
    for _ in range(rng.randint(1, 3) if depth else rng.randint(3, 6)):
        if depth < 2 and rng.random() < 0.25:
            found.append(block := Node(rng.choice(HEADERS), statements(rng, depth + 1)))
            if block.text.startswith("if"):
                twin = fresh_copy(block).body
                block.otherwise = twin if rng.random() < 0.5 else statements(rng, depth + 1)
        else:
            found.append(Node(rng.choice([*LINES, f"step({rng.randrange(99)})"])))
    return found


def fresh_copy(node):
    twin = copy.deepcopy(node)
    for each, _, _ in places([twin]):
        each.id = next(ids)
    return twin


def change_upstream(rng, tests):
    test, other = rng.sample(tests, 2)
    node, siblings, _ = rng.choice(list(places(test.body)))
    at, name = siblings.index(node), f"def test_{next(ids)}(self):"
    targets = [test.body, *(n.body for n, _, _ in places(test.body) if n.body)]
    match rng.choice(range(12)):
        case 0:
            test.text = name
        case 1:  # renamed, and the name is used again
            tests.insert(rng.randint(0, len(tests)), Node(test.text, statements(rng)))
            test.text = name
        case 2:
            test.text, other.text = other.text, test.text
        case 3:
            tests.insert(rng.randint(0, len(tests)), twin := fresh_copy(test))
            twin.text = name
        case 4:
            rng.shuffle(tests)
        case 5:
            to = rng.randrange(len(siblings))
            siblings[at], siblings[to] = siblings[to], node
        case 6:
            target = rng.choice(targets)
            target.insert(rng.randint(0, len(target)), fresh_copy(node))
        case 7 if len(siblings) > 1:
            inside = [node.body, *(n.body for n, _, _ in places([node]))]
            target = rng.choice([t for t in targets if all(t is not each for each in inside)])
            siblings.remove(node)
            target.insert(rng.randint(0, len(target)), node)
        case 8:
            end = rng.randint(at + 1, len(siblings))
            siblings[at:end] = [Node(rng.choice(HEADERS), siblings[at:end])]
        case 9 if node.otherwise:
            node.text, node.body, node.otherwise = "if not half:", node.otherwise, node.body
        case 10 if len(siblings) > 1:
            siblings.remove(node)
        case _:
            siblings.insert(at, Node(f"added({next(ids)})"))


def edit(tests, wanted, kind):
    """A copy of the file with the edit made at the statement whose identity is `wanted`."""
    tests = copy.deepcopy(tests)
    for node, siblings, _ in places(tests):
        if node.id == wanted:
            at = siblings.index(node)
            siblings[at : at + 1] = {
                "change": [Node(f"hand({node.text!r})")],
                "add": [node, Node("hand()")],
                "wrap": [Node("with hand():", [node])],
                "delete": [],
            }[kind]
            return tests
    return None


def source(tests):
    return render([Node("import torch"), Node("class TestA:", tests)]).encode()


def meaning(text):
    return ast.dump(ast.parse(text))


def description(tests, wanted):
    """All that a reader sees of a statement: its test, blocks, text and neighbours."""
    for test in tests:
        for node, siblings, chain in places(test.body):
            if node.id == wanted:
                texts = [None, *(each.text for each in siblings), None]
                at = siblings.index(node)
                return test, chain, texts[at : at + 3]
    return None


def verdict(seed):
    rng = random.Random(seed)
    old = [Node(f"def test_{name}(self):", statements(rng)) for name in "abc"]
    simple = [(n, s) for test in old for n, s, _ in places(test.body) if not n.body]
    node, siblings = rng.choice(simple)
    kind = rng.choice(["change", "add", "wrap", "delete" if len(siblings) > 1 else "change"])
    new = copy.deepcopy(old)
    for _ in range(rng.randint(1, 3)):
        change_upstream(rng, new)
    edits = find_hand_edits(source(old), source(edit(old, node.id, kind)), "why")
    merged = carry(source(old), edits, source(new))
    if merged.conflicts:
        return "conflict"
    test, chain, around = description(old, node.id)
    now = description(new, node.id)
    if merged.dropped:
        # Deleting either of two equal neighbours is the same edit.
        is_gone = now is None or now[2].count(node.text) < around.count(node.text)
        return "dropped" if is_gone and merged.final == source(new) else "wrong"
    # Nobody can tell a statement from its copy, if the blocks and the neighbours are the same too.
    twins = [
        twin.id
        for other in new
        if other.id == test.id or render(other.body) == render(test.body)
        for twin, _, _ in places(other.body)
        if description(new, twin.id)[1:] == (chain, around)
    ]
    same = [node.id] if now and now[1] == chain else []
    right = (meaning(source(edit(new, wanted, kind))) for wanted in same + twins)
    return "carried" if meaning(merged.final) in right else "wrong"


def test_an_edit_lands_on_its_own_statement_or_is_a_conflict():
    seeds = range(int(os.environ.get("PORTER_TEST_MERGES", "700")))
    verdicts = {seed: verdict(seed) for seed in seeds}
    assert [seed for seed in seeds if verdicts[seed] == "wrong"] == []
    assert list(verdicts.values()).count("carried") > 0.75 * len(seeds)
