// Runs the demo, and draws what its bad canary printed as docs/demo.svg.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { ROOT } from "./bundle.ts";

const COLUMNS = 112;
const CELL = { width: 7.8, height: 18 };
const MARGIN = 18;
/** By the terminal's code for each style. */
const STYLES: Record<string, string> = {
  1: 'font-weight="bold" fill="#ffffff"',
  2: 'fill="#8b949e"',
  31: 'fill="#ff7b72"',
  32: 'fill="#56d364"',
  33: 'fill="#e3b341"',
  36: 'fill="#79c0ff"',
};

type Cell = { character: string; style: string | undefined };

function failedDeploy(): string[] {
  // One pipe for both streams keeps their order.
  const { status, stdout } = spawnSync("npm run -s demo 2>&1", {
    cwd: ROOT,
    shell: true,
    encoding: "utf8",
    env: { ...process.env, NO_COLOR: undefined, FORCE_COLOR: "1", GITHUB_ACTIONS: undefined },
  });
  const [part] = /^\$ tiderun deploy\n(?:(?!^\$ ).)*^Of \d+ requests[^\n]*/ms.exec(stdout) ?? [];
  if (status !== 0 || !part)
    throw new Error(`The demo showed no canary. It needs the rig, with real containers.\n${stdout}`);
  if (part.includes(ROOT)) throw new Error(`The output names this folder.\n${part}`);
  return part.replace(/^.*/, "\u001b[1m$&\u001b[22m").split("\n");
}

/** tiderun's styles do not nest, so a code either starts one or ends it. */
function cellsOf(line: string): Cell[] {
  return line.split("\u001b[").flatMap((piece, index) => {
    const [, code = "", text = ""] = index === 0 ? ["", "", piece] : (/^(\d+)m(.*)/.exec(piece) ?? []);
    return Array.from(text, (character) => ({ character, style: STYLES[code] }));
  });
}

/** As a terminal does. */
function wrapped(cells: Cell[]): Cell[][] {
  return cells.length <= COLUMNS ? [cells] : [cells.slice(0, COLUMNS), ...wrapped(cells.slice(COLUMNS))];
}

/** Each run of one style has its own position, so that columns line up in whatever font the reader has. */
function drawRow(cells: Cell[], row: number): string {
  const starts = [...cells.keys()].filter(
    (column) => column === 0 || cells[column]?.style !== cells[column - 1]?.style,
  );
  const runs = starts.map((start, index) => {
    const text = cells
      .slice(start, starts[index + 1])
      .map(({ character }) => character.replace("&", "&amp;").replace("<", "&lt;").replace(" ", "\u00a0"))
      .join("");
    const attributes = [`x="${(MARGIN + start * CELL.width).toFixed(1)}"`, cells[start]?.style].filter(Boolean);
    return `<tspan ${attributes.join(" ")}>${text}</tspan>`;
  });
  return `<text y="${MARGIN + 13 + row * CELL.height}">${runs.join("")}</text>`;
}

const lines = failedDeploy();
const rows = lines.map(cellsOf).flatMap(wrapped);
const width = Math.ceil(2 * MARGIN + Math.max(...rows.map(({ length }) => length)) * CELL.width);
const height = 2 * MARGIN + rows.length * CELL.height;
const svg = [
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">`,
  "<title>A canary is Ready, and answers 500. tiderun sees its errors, sends the traffic back, and rolls back.</title>",
  `<rect width="${width}" height="${height}" rx="8" fill="#0d1117"/>`,
  `<g font-family="Menlo, 'DejaVu Sans Mono', 'Liberation Mono', monospace" font-size="13" fill="#d1d9e0">`,
  ...rows.flatMap((cells, row) => (cells.length > 0 ? [drawRow(cells, row)] : [])),
  "</g>\n</svg>\n",
];
writeFileSync(join(ROOT, "docs/demo.svg"), svg.join("\n"));
console.log(stripVTControlCharacters(lines.join("\n")));
