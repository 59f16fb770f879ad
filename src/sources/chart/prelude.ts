// Gives a chart one more template, which runs first and sets what `helm template` has no flag for.
// One is `.Release.Revision`. The other is the integers of `--set`: values reach Helm as a file, whose numbers it reads as
// floats, so a tag of 20240101 would print as 2.0240101e+07, and `eq .Values.count 1` would fail.
import { cp, mkdir, mkdtemp, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import type { Fields } from "../../util/data.ts";
import { isFolder } from "../folder.ts";
import { leavesOf, mapLeaves } from "./values.ts";

/** Helm renders the deepest path first, and this one is deeper than any subchart's. A tar header has room for it. */
const TEMPLATE_PATH = `templates/tiderun-prelude/${"z/".repeat(30)}z.yaml`;

/** `shape` mirrors the values, with `true` for each integer. Subcharts have copies of the globals. */
const DEFINITIONS = `
{{- define "tiderun.convert" }}
  {{- $holder := index . 0 }}
  {{- range $key, $shape := index . 1 }}
    {{- $value := index $holder $key }}
    {{- if and (kindIs "map" $shape) (kindIs "map" $value) }}
      {{- include "tiderun.convert" (list $value $shape) }}
    {{- else if and (kindIs "slice" $shape) (kindIs "slice" $value) }}
      {{- $items := list }}
      {{- range $index, $item := $value }}
        {{- $box := dict "item" $item }}
        {{- if lt $index (len $shape) }}
          {{- include "tiderun.convert" (list $box (dict "item" (index $shape $index))) }}
        {{- end }}
        {{- $items = append $items (index $box "item") }}
      {{- end }}
      {{- $_ := set $holder $key $items }}
    {{- else if and (kindIs "bool" $shape) $shape (or (kindIs "float64" $value) (kindIs "string" $value)) }}
      {{- $_ := set $holder $key (int64 $value) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- define "tiderun.integers" }}
  {{- $shape := index . 1 }}
  {{- include "tiderun.convert" (list (index . 0).Values $shape) }}
  {{- range (index . 0).Subcharts }}
    {{- include "tiderun.integers" (list . (pick $shape "global")) }}
  {{- end }}
{{- end }}
`;

/** The template names the keys, and holds no value. */
function templateFor(values: Fields, revision: number): string {
  const shape = Buffer.from(JSON.stringify(mapLeaves(values, (leaf) => typeof leaf === "bigint"))).toString("base64");
  const setRevision = `{{- $_ := set .Release "Revision" ${revision} }}`;
  return `${DEFINITIONS}${setRevision}{{- include "tiderun.integers" (list . (b64dec "${shape}" | fromJson)) -}}`;
}

const BLOCK = 512;

/** One file of a tar archive. */
function tarEntry(path: string, text: string): Buffer {
  const content = Buffer.from(text);
  const entry = Buffer.alloc(BLOCK + Math.ceil(content.length / BLOCK) * BLOCK);
  entry.write(path, 0);
  entry.write("0000644", 100);
  entry.write(content.length.toString(8).padStart(11, "0"), 124);
  // The checksum is taken with spaces in its own place. The 0 after it is the type of a regular file.
  entry.write("        0", 148);
  const checksum = entry.subarray(0, BLOCK).reduce((sum, byte) => sum + byte, 0);
  entry.write(`${checksum.toString(8).padStart(6, "0")}\0`, 148);
  content.copy(entry, BLOCK);
  return entry;
}

/** Fills `copy` with links to what `folder` has. Where links are not allowed, as on Windows, it copies. */
async function linkContents(folder: string, copy: string, except?: string): Promise<void> {
  await mkdir(copy, { recursive: true });
  for (const name of await readdir(folder).catch(() => [])) {
    const [from, to] = [join(folder, name), join(copy, name)];
    if (name !== except) await symlink(from, to).catch(() => cp(from, to, { recursive: true }));
  }
}

/** The path of a chart that sees this revision, and these values' integers. It is the chart's own if Helm would show it those. */
export async function withPrelude(chart: string, values: Fields, revision: number, scratch: string): Promise<string> {
  if (revision === 1 && !leavesOf(values).some((leaf) => typeof leaf === "bigint")) return chart;
  const template = templateFor(values, revision);
  const copy = await mkdtemp(join(scratch, "chart-"));
  if (await isFolder(chart)) {
    await linkContents(chart, copy, "templates");
    await linkContents(join(chart, "templates"), join(copy, "templates"));
    const path = join(copy, TEMPLATE_PATH);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, template);
    return copy;
  }
  const entry = tarEntry(`c/${TEMPLATE_PATH}`, template);
  await writeFile(`${copy}.tgz`, gzipSync(Buffer.concat([entry, gunzipSync(await readFile(chart))]), { level: 1 }));
  return `${copy}.tgz`;
}
