/** @typedef {{kind: "same" | "removed" | "added", text: string}} Piece */

// Past this many comparisons a stretch counts as replaced whole, which is coarser but still true.
const MAX_CELLS = 1_000_000;

/**
 * The `same` and `removed` pieces spell `before`; the `same` and `added` pieces spell `after`.
 * @param {string} before
 * @param {string} after
 */
export function wordDiff(before, after) {
  const [old, fresh] = [words(before), words(after)];
  if (old.length * fresh.length <= MAX_CELLS) return compare(old, fresh);
  // Too long to compare word by word at once, so the lines that differ are found first.
  const stretches = compare(lines(before), lines(after));
  const share = MAX_CELLS / Math.max(1, stretches.length / 10);
  return stretches.flatMap((piece, index) => {
    const [previous, next] = [stretches[index - 1], stretches[index + 1]];
    if (piece.kind === "removed" && next?.kind === "added") return compare(words(piece.text), words(next.text), share);
    return piece.kind === "added" && previous?.kind === "removed" ? [] : piece;
  });
}

/**
 * @param {string[]} old
 * @param {string[]} fresh
 */
function compare(old, fresh, maxCells = MAX_CELLS) {
  const shortest = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === fresh[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;

  return joined([
    { kind: "same", text: old.slice(0, head).join("") },
    ...align(old.slice(head, old.length - tail), fresh.slice(head, fresh.length - tail), maxCells),
    { kind: "same", text: old.slice(old.length - tail).join("") },
  ]);
}

/** @param {string} text */
function words(text) {
  return text.match(/\s+|[.,;:!?"]|[^\s.,;:!?"]+/gu) ?? [];
}

/** @param {string} text */
function lines(text) {
  return text.split(/(?<=\n)/);
}

/**
 * Keeps a longest common subsequence.
 * @param {string[]} old
 * @param {string[]} fresh
 * @param {number} maxCells
 * @returns {Piece[]}
 */
function align(old, fresh, maxCells) {
  /** @type {Piece[]} */
  const pieces = [];
  let [i, j] = [0, 0];
  if (old.length * fresh.length <= maxCells) {
    const common = commonLengths(old, fresh);
    while (i < old.length && j < fresh.length) {
      if (old[i] === fresh[j]) {
        pieces.push({ kind: "same", text: old[i] });
        [i, j] = [i + 1, j + 1];
      } else if (common(i + 1, j) >= common(i, j + 1)) {
        pieces.push({ kind: "removed", text: old[i++] });
      } else {
        pieces.push({ kind: "added", text: fresh[j++] });
      }
    }
  }
  pieces.push({ kind: "removed", text: old.slice(i).join("") }, { kind: "added", text: fresh.slice(j).join("") });
  return pieces;
}

/**
 * @param {string[]} old
 * @param {string[]} fresh
 * @returns {(i: number, j: number) => number} How many words the two have in common from these positions on.
 */
function commonLengths(old, fresh) {
  const width = fresh.length + 1;
  const table = new Uint16Array((old.length + 1) * width);
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      const cell = i * width + j;
      table[cell] = old[i] === fresh[j] ? table[cell + width + 1] + 1 : Math.max(table[cell + width], table[cell + 1]);
    }
  }
  return (i, j) => table[i * width + j];
}

/**
 * Makes each stretch of changes one removal and one addition, so that a rewritten phrase reads as a phrase.
 * @param {Piece[]} pieces
 */
function joined(pieces) {
  /** @type {Piece[]} */
  const result = [];
  const parts = pieces.filter(({ text }) => text !== "");
  const isChange = (/** @type {number} */ index) => (parts[index]?.kind ?? "same") !== "same";
  let [same, removed, added] = ["", "", ""];
  const flush = () => {
    result.push({ kind: "same", text: same }, { kind: "removed", text: removed }, { kind: "added", text: added });
    [same, removed, added] = ["", "", ""];
  };
  parts.forEach(({ kind, text }, index) => {
    if (kind === "same" && !(text === " " && isChange(index - 1) && isChange(index + 1))) {
      if (removed || added) flush();
      same += text;
      return;
    }
    if (kind !== "added") removed += text;
    if (kind !== "removed") added += text;
  });
  flush();
  return result.filter(({ text }) => text !== "");
}
