// Compares lines: which old line goes beside which new one, and which words differ.

const MOST_CELLS = 40000; // of a comparison's table; past this the lines are left unmarked

const wordsOf = (line) => line.match(/[\p{L}\p{N}]+|\s+|./gsu) ?? [];

/** The pairs of indexes, in order, that have the highest total score. */
function bestPairs(olds, news, score) {
  const best = Array.from({ length: olds.length + 1 }, () => new Float64Array(news.length + 1));
  for (let i = olds.length - 1; i >= 0; i--) {
    for (let j = news.length - 1; j >= 0; j--) {
      const paired = best[i + 1][j + 1] + score(olds[i], news[j]);
      best[i][j] = Math.max(paired, best[i + 1][j], best[i][j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < olds.length && j < news.length; ) {
    if (best[i][j] === best[i][j + 1]) j++;
    else if (best[i][j] === best[i + 1][j]) i++;
    else pairs.push([i++, j++]);
  }
  return pairs;
}

/** The share of words that two lines have in common, or 0 if they are not alike. */
function likeness(one, other) {
  let shared = 0;
  for (const word of one) if (other.has(word)) shared++;
  const share = (2 * shared) / (one.size + other.size || 1);
  return share < 0.4 ? 0 : share;
}

export const canAlign = (before, after) => before.length * after.length <= MOST_CELLS;

/** Rows of `[old index, new index]`, with like lines side by side. A missing side is -1. */
export function alignLines(before, after) {
  const wordSet = (line) => new Set(line.match(/[\p{L}\p{N}]+/gu));
  const isSmall = canAlign(before, after);
  const pairs = isSmall ? bestPairs(before.map(wordSet), after.map(wordSet), likeness) : [];
  const rows = [];
  let [i, j] = [0, 0];
  for (const [oldEnd, newEnd] of [...pairs, [before.length, after.length]]) {
    while (i < oldEnd || j < newEnd) rows.push([i < oldEnd ? i++ : -1, j < newEnd ? j++ : -1]);
    if (i < before.length) rows.push([i++, j++]);
  }
  return rows;
}

/** Each of two lines as pieces `{ text, changed }`. Lines that are not alike are one piece. */
export function changedWords(before, after) {
  const sides = [wordsOf(before), wordsOf(after)];
  const pairs = canAlign(...sides) ? bestPairs(...sides, (a, b) => (a === b ? a.length : 0)) : [];
  const shared = pairs.map(([i]) => sides[0][i].trim()).join("").length;
  const isAlike = shared * 2.5 > Math.min(before.trim().length, after.trim().length);
  return sides.map((words, side) => {
    const unchanged = new Set(pairs.map((pair) => pair[side]));
    const pieces = [];
    words.forEach((text, at) => {
      const changed = isAlike && !unchanged.has(at);
      if (pieces.at(-1)?.changed === changed) pieces.at(-1).text += text;
      else pieces.push({ text, changed });
    });
    return pieces;
  });
}
