"""Whatever is cut out of two texts, each line that is shown has its true number."""

import random

from porter.patching.line_map import LineMap
from porter.report.excerpts import excerpt, joined_context


def numbered(spans):
    old = [(span.old + at, text) for span in spans for at, text in enumerate(span.before)]
    sides = ((span.new, span.before if span.after is None else span.after) for span in spans)
    return old, [(first + at, text) for first, lines in sides for at, text in enumerate(lines)]


def test_lines_keep_their_numbers():
    generator = random.Random(0)
    for _ in range(400):
        old = [f"line {n}" for n in range(generator.randrange(200))]
        new = list(old)
        for n in range(generator.randrange(6)):
            at = generator.randint(0, len(new))
            removed, added = generator.choice([0, 1, 3, 90]), generator.choice([0, 1, 2, 40])
            new[at : at + removed] = [f"new {n}.{i}" for i in range(added)]
        comparison = LineMap.between(*("".join(f"{x}\n" for x in s).encode() for s in (old, new)))
        first = generator.randint(0, len(new))
        last = first + generator.randint(1, 25)
        cut = excerpt(comparison, first, last, generator.randint(0, len(old)))
        assert numbered(cut)[1] == list(enumerate(new, 1))[first:last]

        wanted = {n for n in range(len(comparison.edits)) if generator.random() < 0.6}
        in_context = joined_context(comparison, wanted)
        assert sum(span.after is not None for span in in_context) == len(wanted)
        for spans in cut, in_context:
            for shown, whole in zip(numbered(spans), (old, new), strict=True):
                assert shown == sorted(set(shown)) and set(shown) <= set(enumerate(whole, 1))
