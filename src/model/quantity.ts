const DECIMAL: Readonly<Record<string, number>> = { n: -3, u: -2, m: -1, "": 0, k: 1, M: 2, G: 3, T: 4, P: 5, E: 6 };

/** A resource quantity such as `500m` or `2Gi`, as a number. NaN when it is none. */
export function parseQuantity(text: string): number {
  const [, amount, prefix = "", binary] = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([numkKMGTPE]?)(i?)$/.exec(text) ?? [];
  const power = DECIMAL[prefix === "K" ? "k" : prefix] ?? Number.NaN;
  return Number(amount) * (binary ? 1024 : 1000) ** power;
}
