import { type Line, renderLine } from "./text.ts";

export type Output = {
  isTerminal: boolean;
  color: boolean;
  /** Prints lines, with anything that could drive a terminal escaped. */
  print: (lines: readonly Line[]) => void;
  /** Writes text as it is. */
  write: (text: string) => void;
};

export function wantsColor(isTerminal: boolean, env: NodeJS.ProcessEnv): boolean {
  if (env["NO_COLOR"]) return false;
  if (env["FORCE_COLOR"]) return env["FORCE_COLOR"] !== "0" && env["FORCE_COLOR"] !== "false";
  return isTerminal && env["TERM"] !== "dumb";
}

export function outputTo(stream: { isTTY?: boolean; write: (text: string) => unknown }, env = process.env): Output {
  const isTerminal = stream.isTTY === true;
  const color = wantsColor(isTerminal, env);
  const write = (text: string): void => {
    if (text !== "") stream.write(text);
  };
  const print = (lines: readonly Line[]): void =>
    write(lines.map((line) => `${renderLine(line, { color })}\n`).join(""));
  return { isTerminal, color, print, write };
}

export const stdout: Output = outputTo(process.stdout);
export const stderr: Output = outputTo(process.stderr);

export function onGitHub(): boolean {
  return process.env["GITHUB_ACTIONS"] === "true";
}
