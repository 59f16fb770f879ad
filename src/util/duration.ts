const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const part = (unit: string): string => String.raw`(?:(\d{1,10}(?:[.,]\d{1,9})?)${unit})?`;
const TIME = `${part("H")}${part("M")}${part("S")}`;
const FORMS = [
  { pattern: new RegExp(`^${TIME}${part("MS")}$`, "i"), units: [HOUR, MINUTE, SECOND, 1] },
  {
    pattern: new RegExp(`^P${part("W")}${part("D")}(?:T(?=.)${TIME})?$`, "i"),
    units: [7 * DAY, DAY, HOUR, MINUTE, SECOND],
  },
];

export const DURATION_FORMS = "a duration such as 90s, 5m, 1h30m or PT5M";

/** Parses `1h30m` or ISO 8601 into milliseconds. Months and years have no fixed length, so they are not accepted. */
export function parseDuration(text: string): number | undefined {
  if (text.trim() === "0") return 0;
  for (const { pattern, units } of FORMS) {
    const amounts: (string | undefined)[] = pattern.exec(text.trim())?.slice(1) ?? [];
    if (amounts.every((amount) => amount === undefined)) continue;
    return Math.round(units.reduce((sum, unit, i) => sum + unit * Number(amounts[i]?.replace(",", ".") ?? 0), 0));
  }
  return undefined;
}

export function formatDuration(milliseconds: number): string {
  if (milliseconds > 0 && milliseconds < SECOND) return `${Math.round(milliseconds)}ms`;
  const seconds = Math.round(milliseconds / SECOND);
  const parts = [
    [Math.floor(seconds / 3600), "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [seconds % 60, "s"],
  ] as const;
  return parts.map(([amount, unit]) => (amount > 0 ? `${amount}${unit}` : "")).join("") || "0s";
}
