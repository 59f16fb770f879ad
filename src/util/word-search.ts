// Finds many words in a text in one pass, by the Aho-Corasick algorithm.

/** A word's place in a text. */
export type Occurrence = { start: number; end: number; word: string };

export type Search = {
  /** The longest word that ends at each place, in the order of their ends. */
  found: Occurrence[];
  /** The longest start of a word that the text ends in. */
  unfinished?: Occurrence;
};

/** A prefix, which the sorted words from `from` up to `to` share. */
type Prefix = {
  id: number;
  length: number;
  from: number;
  to: number;
  /** Its longest proper suffix that is a prefix too. The empty prefix has none. */
  fallback?: Prefix;
  /** The longest word that it ends in. */
  word?: string;
};

const CHARACTERS = 2 ** 16;

/** Prefixes are made only when a text reaches them, since the words may be megabytes that no text holds. */
export function searchFor(given: Iterable<string>): (text: string) => Search {
  const words = [...new Set(given)].toSorted();
  const empty: Prefix = { id: 0, length: 0, from: 0, to: words.length };
  const made = new Map<number, Prefix>();

  /** The first of the prefix's words whose next character is at least `code`. */
  function firstFrom({ from, to, length }: Prefix, code: number): number {
    while (from < to) {
      const middle = (from + to) >>> 1;
      if ((words[middle] ?? "").charCodeAt(length) >= code) to = middle;
      else from = middle + 1;
    }
    return from;
  }

  /** The longest prefix that the text ends in after one more character. */
  function advance(current: Prefix, code: number): Prefix {
    const unmade: { parent: Prefix; from: number }[] = [];
    let next: Prefix | undefined;
    for (let parent: Prefix | undefined = current; parent && !next; parent = parent.fallback) {
      next = made.get(parent.id * CHARACTERS + code);
      const from = next ? parent.to : firstFrom(parent, code);
      if (from < parent.to && words[from]?.charCodeAt(parent.length) === code) unmade.push({ parent, from });
    }
    return unmade.reduceRight((fallback, { parent, from }) => {
      const length = parent.length + 1;
      const word = words[from]?.length === length ? words[from] : fallback.word;
      const prefix = { id: made.size + 1, length, from, to: firstFrom(parent, code + 1), fallback, word };
      made.set(parent.id * CHARACTERS + code, prefix);
      return prefix;
    }, next ?? empty);
  }

  return (text) => {
    const found: Occurrence[] = [];
    let prefix = empty;
    for (let end = 1; end <= text.length; end++) {
      prefix = advance(prefix, text.charCodeAt(end - 1));
      if (prefix.word !== undefined) found.push({ start: end - prefix.word.length, end, word: prefix.word });
    }
    if (prefix === empty) return { found };
    const word = words[prefix.from] ?? "";
    return { found, unfinished: { start: text.length - prefix.length, end: text.length, word } };
  };
}
