import { StringDecoder } from "node:string_decoder";

export type LineSplitter = {
  /** The lines that this chunk completes. */
  push: (chunk: Buffer) => string[];
  /** The last line, if no newline ended it. */
  rest: () => string[];
};

export function cutLine(line: string, maxLength: number): string {
  return line.length > maxLength ? `${line.slice(0, maxLength)}…` : line;
}

/** Splits a stream into lines, in linear time. A line longer than `maxLength` is cut there, and ends in an ellipsis. */
export function splitLines(maxLength = Infinity): LineSplitter {
  const decoder = new StringDecoder();
  let partial = "";
  const extend = (piece: string): string => (partial.length > maxLength ? partial : partial + piece);
  const finish = (line: string): string =>
    line.length <= maxLength && line.endsWith("\r") ? line.slice(0, -1) : cutLine(line, maxLength);
  return {
    push: (chunk) => {
      const lines = decoder.write(chunk).split("\n");
      lines[0] = extend(lines[0] ?? "");
      partial = lines.pop() ?? "";
      return lines.map(finish);
    },
    rest: () => [extend(decoder.end())].filter(Boolean).map(finish),
  };
}
