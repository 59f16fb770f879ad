// Finds the line on which a key or an item of a YAML document is written.
import { load, type State } from "js-yaml";
import type { Path } from "../../util/shape.ts";
import { KUBECTL_SCHEMA } from "../yaml-schema.ts";

/** A mapping's `children` are its keys and values in turn. `position` is where the parser began to look for it. */
type Node = { position: number; value?: unknown; children: Node[] };

function parseNodes(text: string): { root: Node; input: string } {
  const top: Node = { position: 0, children: [] };
  const open = [top];
  let input = text;
  const listener = (event: string, state: State): void => {
    input = state.input;
    if (event === "open") return void open.push({ position: state.position, children: [] });
    const node = { ...(open.pop() ?? top), value: state.result as unknown };
    // Where a block mapping could start, the parser first reads the node as a key, and then hands it up.
    const [only, second] = node.children;
    open.at(-1)?.children.push(only && !second && Object.is(only.value, node.value) ? only : node);
  };
  try {
    load(text, { schema: KUBECTL_SCHEMA, json: true, listener });
  } catch {
    // The few spellings that only kubectl's parser and ours accept get the first line.
  }
  return { root: top.children[0] ?? top, input };
}

/** Gives the line of a path. One that leads through an alias or a merge key gets the last line that it is known to. */
export function lineFinder(text: string): (path: Path) => number {
  const { root, input } = parseNodes(text);
  return (path) => {
    let [node, { position }] = [root, root];
    for (const part of path) {
      const { children } = node;
      const index =
        typeof part === "number" ? part : children.findIndex(({ value }, at) => at % 2 === 0 && String(value) === part);
      const [named, value] = [children[index], children[typeof part === "number" ? index : index + 1]];
      if (!named) break;
      [node, position] = [value ?? named, named.position];
    }
    const skipped = /^(?:\s|#.*)*/.exec(input.slice(position))?.[0] ?? "";
    return input.slice(0, position + skipped.length).split(/\r\n?|\n/).length;
  };
}
