// Cuts a text into documents before parsing, as kubectl does, so that a mistake in one does not hide the others.
import { countOf } from "./limits.ts";

/** A part of a text. `line` is that of its first character. */
type TextRange = { text: string; line: number };

/**
 * One document's text. `commentLines` come before the content, and `template` is the path in Helm's `# Source:`
 * comment.
 */
export type Piece = TextRange & { commentLines: number; template?: string | undefined };

const MARKER = /(?:^|\n)\uFEFF?(?:---(?=[ \t\n#]|$)|\.\.\.(?=[ \t\n]|$))(?:\n\uFEFF(?!---))?/g;
const CONTENT = /(?:^|\n)(?!%YAML )[ \t]*[^ \t\n#]/;

export function looksLikeJson(text: string): boolean {
  return /^\s*\{\s*"/.test(text);
}

function* betweenMarkers(text: string): Generator<TextRange> {
  let start = 0;
  let line = 1;
  for (const { 0: marker, index } of text.matchAll(MARKER)) {
    const before = text.slice(start, marker.startsWith("\n") ? index + 1 : index);
    yield { text: before, line };
    line += countOf("\n", text.slice(start, index + marker.length));
    start = index + marker.length;
  }
  yield { text: text.slice(start), line };
}

/** Splits JSON objects that follow one another with no marker, as `jq` prints them. */
function* jsonObjects({ text, line }: TextRange): Generator<TextRange> {
  const nextObject = /\s*\{/y;
  let start = 0;
  let depth = 0;
  let inString = false;
  for (let i = 0; i < text.length; i++) {
    const character = text[i];
    if (character === '"') inString = !inString;
    else if (inString) i += character === "\\" ? 1 : 0;
    else if (character === "{") depth++;
    else if (character === "}" && --depth === 0) {
      nextObject.lastIndex = i + 1;
      if (!nextObject.test(text)) break;
      const object = text.slice(start, i + 1);
      yield { text: object, line };
      line += countOf("\n", object);
      start = i + 1;
    }
  }
  yield { text: text.slice(start), line };
}

/** Splits a text into documents, and leaves out those that hold only comments. */
export function* splitDocuments(text: string): Generator<Piece> {
  for (const span of betweenMarkers(text.replaceAll(/\r\n?/g, "\n").replace(/^\uFEFF/, ""))) {
    for (const piece of looksLikeJson(span.text) ? jsonObjects(span) : [span]) {
      const contentAt = piece.text.search(CONTENT);
      if (contentAt < 0) continue;
      const comments = piece.text.slice(0, contentAt + 1);
      const template = /^# Source: ([^\s/]+\/(?:\S+\.(?:ya?ml|tpl|json)|(?:charts\/\S+\/)?templates\/\S+))$/m.exec(
        comments,
      )?.[1];
      yield { text: piece.text, line: piece.line, commentLines: countOf("\n", comments), template };
    }
  }
}
