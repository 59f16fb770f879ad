// ERB templates, as krane renders them: in the user's ruby, all in one process.
import { randomBytes } from "node:crypto";
import { dirname, join } from "node:path";
import type { ProblemCode } from "../../model/codes.ts";
import { type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import { at, itemsAt, textAt } from "../../util/data.ts";
import type { InputOptions } from "../options.ts";
import { execProgram } from "../program.ts";
import { emptyReport, noteRefusal } from "../report.ts";
import { type Binding, readBinding } from "./bindings.ts";
import { DRIVER } from "./driver.ts";

/** A template to render. `name` is its path, beside which its partials are looked for. */
export type ErbTemplate = { name: string; text: string };
export type ErbOptions = Pick<InputOptions, "bindings" | "currentSha" | "partialsDir"> & { signal?: AbortSignal };
export type Rendered = { name: string; text: string } | { name: string; problem: Problem };

const MAX_TRAIL = 10;
const NO_ACTIVE_SUPPORT =
  "This Ruby has no ActiveSupport, which gives templates methods such as present? and deep_merge. " +
  "Install it with `apt install ruby-activesupport` or `gem install activesupport`.";

async function readBindings({ bindings = [], signal }: ErbOptions): Promise<Binding[]> {
  const report = emptyReport();
  const read: Binding[] = [];
  for (const [index, item] of bindings.entries()) {
    try {
      read.push(await readBinding(item, index, signal));
    } catch (error) {
      noteRefusal(report, error);
    }
  }
  refuseIfAny(report.problems);
  return read;
}

function requestsFor(templates: readonly ErbTemplate[], { currentSha, partialsDir }: ErbOptions): object[] {
  const ids = new Map<string, string>();
  return templates.map(({ name, text }) => {
    const folder = dirname(name);
    const random = randomBytes(8).toString("hex");
    const id = ids.get(folder) ?? (currentSha ? `${currentSha.slice(0, 8)}-${random.slice(8)}` : random);
    ids.set(folder, id);
    const variables = { current_sha: currentSha ?? null, deployment_id: process.env.TASK_ID || id };
    const partials = [...(partialsDir ? [partialsDir] : []), join(folder, "partials"), join(folder, "..", "partials")];
    return { name, text, variables, partials };
  });
}

function problemOf(code: ProblemCode, error: unknown, name: string): Problem {
  const trail = at(error, "trail");
  const [source = name, ...callers] = Array.isArray(trail) ? trail.slice(0, MAX_TRAIL).map(String) : [];
  const through = callers.map((caller) => `, from ${caller}`).join("");
  const message = `${textAt(error, "message") ?? "Ruby gave no result"}${through}`;
  return { code, source, message, ...(at(error, "lacksActiveSupport") === true && { hint: NO_ACTIVE_SUPPORT }) };
}

function replyIn(stdout: Buffer): unknown {
  try {
    return JSON.parse(stdout.toString());
  } catch {
    return undefined;
  }
}

/** Renders the templates, in order. Throws a Refusal for what stops them all: bad bindings, or no Ruby. */
export async function renderErb(templates: readonly ErbTemplate[], options: ErbOptions = {}): Promise<Rendered[]> {
  if (options.currentSha?.trim() === "") throw new Refusal({ code: "usage", message: "--current-sha is empty" });
  const bindings = await readBindings(options);
  const source = templates[0]?.name;
  if (source === undefined) return [];
  const request = JSON.stringify({ bindings, templates: requestsFor(templates, options) });
  const input = DRIVER + Buffer.from(request).toString("base64");
  const finished = await execProgram(["ruby", "-E", "UTF-8", "-"], { name: source, input, signal: options.signal });
  if (!finished) {
    const hint = "Install Ruby 2.6 or later, as with `apt install ruby ruby-activesupport` or `brew install ruby`.";
    throw new Refusal({
      code: "missing-program",
      source,
      message: "ERB templates need ruby, which is not on PATH",
      hint,
    });
  }
  const reply = replyIn(finished.stdout);
  if (reply === undefined) {
    const hint =
      "Check that `ruby -rerb -rjson -ryaml -v` works and is 2.6 or later, and that no template ends the process.";
    throw new Refusal({
      code: "template-error",
      source,
      message: "ruby ended before it had rendered the templates",
      hint,
    });
  }
  refuseIfAny(itemsAt(reply, "bindings").map((error) => problemOf("invalid-binding", error, "bindings")));
  const results = itemsAt(reply, "templates");
  return templates.map(({ name }, index) => {
    const text = textAt(results[index], "text");
    return text === undefined ? { name, problem: problemOf("template-error", results[index], name) } : { name, text };
  });
}
