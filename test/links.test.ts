import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import Slugger from "github-slugger";
import { marked, type Token } from "marked";
import { expect, test } from "vitest";
import { ROOT } from "../scripts/bundle.ts";

function tokensOf(markdown: string) {
  const tokens: Token[] = [];
  void marked.walkTokens(marked.lexer(markdown), (token) => void tokens.push(token));
  return tokens;
}

function anchorsOf(markdown: string) {
  const slugger = new Slugger();
  const textOf = (token: Token): string =>
    "tokens" in token && token.tokens ? token.tokens.map(textOf).join("") : "text" in token ? token.text : "";
  return tokensOf(markdown).flatMap((token) => (token.type === "heading" ? [slugger.slug(textOf(token))] : []));
}

/** The links to files and headings of this repository. */
function localLinks(markdown: string) {
  const links = tokensOf(markdown).flatMap((token): string[] => {
    if (token.type === "html") return [...token.raw.matchAll(/\b(?:src|href)="([^"]*)"/g)].map((match) => match[1]!);
    return token.type === "link" || token.type === "image" ? [token.href] : [];
  });
  return links.filter((link) => !URL.canParse(link));
}

function brokenLinks(page: string, markdown: string) {
  return localLinks(markdown).filter((link) => {
    const [path, anchor] = decodeURI(link).split("#");
    const target = join(ROOT, dirname(page), path ?? "");
    if (path && !existsSync(target)) return true;
    return anchor !== undefined && !anchorsOf(path ? readFileSync(target, "utf8") : markdown).includes(anchor);
  });
}

const docs = readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" }).map((name) => join("docs", name));

test.for([...readdirSync(ROOT), ...docs].filter((name) => name.endsWith(".md")))("the links of %s work", (page) => {
  expect(brokenLinks(page, readFileSync(join(ROOT, page), "utf8"))).toEqual([]);
});

const manual = docs.filter((name) => name.endsWith(".md") && !/^docs.(contributing|architecture)/.test(name));
const packaged: string[] = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).files;

test.for(manual)("%s links only to the manual and to files in the package", (page) => {
  const targets = localLinks(readFileSync(join(ROOT, page), "utf8")).map((link) => join(dirname(page), link));
  expect(targets.filter((target) => !["docs", ...packaged].includes(target.split(sep)[0]!))).toEqual([]);
});

test("the CI page shows the role that the end-to-end tests deploy with", () => {
  const role = readFileSync(join(ROOT, "examples/deployer-role.yaml"), "utf8").replace(/^(#.*\n)+/, "");
  expect(readFileSync(join(ROOT, "docs/ci.md"), "utf8")).toContain(role);
});

test("a missing file, heading or picture is found", () => {
  const markdown = [
    "# The `-k` flag",
    "[a](#the--k-flag) [b](#gone) [c](gone.md) [d](output.md#exit-codes) [e](output.md#gone) `[f](code.md)`",
    '[g](https://example.com/gone.md) <img src="gone.svg">',
  ].join("\n\n");
  expect(brokenLinks("docs/page.md", markdown)).toEqual(["#gone", "gone.md", "output.md#gone", "gone.svg"]);
});
