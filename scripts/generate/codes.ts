import { PROBLEM_CODES } from "../../src/model/codes.ts";
import { code, page, plain, table } from "./markdown.ts";

export function codesPage(): string {
  const codes = Object.entries(PROBLEM_CODES).toSorted(([a], [b]) => a.localeCompare(b, "en"));
  return page("Problem codes", "src/model/codes.ts", [
    "Every problem and warning in a [result](../output.md#formats) has one of these as its `code`. Codes are stable, " +
      "and messages are not. Later versions may add codes.",
    table(
      ["Code", "Meaning"],
      codes.map(([name, meaning]) => [code(name), plain(meaning)]),
    ),
  ]);
}
