/** The number of insertions, deletions, substitutions and swaps of neighbours that turn one word into the other. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, column) => column)];
  const cell = (row: number, column: number): number => rows[row]?.[column] ?? Infinity;
  for (let row = 1; row <= a.length; row++) {
    const cells = [row];
    rows.push(cells);
    for (let column = 1; column <= b.length; column++) {
      const substituted = cell(row - 1, column - 1) + (a[row - 1] === b[column - 1] ? 0 : 1);
      const swapped =
        a[row - 1] === b[column - 2] && a[row - 2] === b[column - 1] ? cell(row - 2, column - 2) : Infinity;
      cells.push(Math.min(cell(row - 1, column) + 1, cell(row, column - 1) + 1, substituted, swapped + 1));
    }
  }
  return cell(a.length, b.length);
}

/** The candidate that `word` is most likely a slip for, if any is close. */
export function nearestWord(word: string, candidates: readonly string[]): string | undefined {
  const typed = word.slice(0, 100).toLowerCase();
  const close = candidates.flatMap((candidate) => {
    const valid = candidate.toLowerCase();
    const distance = editDistance(typed, valid);
    const sharesStart =
      Math.min(typed.length, valid.length) >= 3 && (valid.startsWith(typed) || typed.startsWith(valid));
    return sharesStart || distance <= Math.max(1, valid.length / 3) ? [{ candidate, distance }] : [];
  });
  return close.toSorted((a, b) => a.distance - b.distance)[0]?.candidate;
}
