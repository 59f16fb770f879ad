// Commands to paste. Each names the context and the namespace, since the current ones may change before it is run.
import { delimiter } from "node:path";
import { programName, valueIn } from "./argv.ts";
import { connectionWordsIn } from "./connection-flags.ts";
import type { NextStep } from "./task.ts";

export type Place = { context: string; server?: string; namespace: string; environment?: string };
export type Suggestion = { purpose: string; commandLine: string };

type Invocation = {
  typed: readonly string[];
  place: Place | undefined;
  env: NodeJS.ProcessEnv;
  platform?: NodeJS.Platform;
};

export function commandLines(steps: readonly NextStep[], invocation: Invocation): Suggestion[] {
  const { place, platform = process.platform } = invocation;
  return steps.map(({ purpose, words, environments = place?.environment ? [place.environment] : undefined }) => {
    const typed = environments && words === "again" ? withoutEnvironments(invocation.typed) : invocation.typed;
    const added = environments ? environmentWords(environments, words === "again" ? [] : typed) : [];
    const whole = [...(words === "again" ? typed : [...words, ...identityIn(typed)]), ...added];
    const own = [
      ...(words === "again" ? withoutValues(typed) : [...words, ...withoutValues(identityIn(typed))]),
      ...added,
    ];
    const notes = [
      ...(own.some((word, i) => word !== whole[i]) ? [`your values in place of ${HIDDEN}`] : []),
      ...(words === "again" && typed.some((word) => /^(-|-f=?-|--(filename|values)=-)$/.test(word))
        ? ["the same stdin"]
        : []),
    ];
    return {
      purpose: notes.length > 0 ? `${purpose}, with ${notes.join(" and ")}` : purpose,
      commandLine: [
        programName(),
        ...withPlace(own, environments ? { ...invocation, place: undefined } : invocation).map((word) =>
          quoted(word, platform),
        ),
      ].join(" "),
    };
  });
}

function withoutEnvironments(typed: readonly string[]): string[] {
  return typed.filter((word, index) => !/^--(env(=.*)?|all-envs)$/.test(word) && typed[index - 1] !== "--env");
}

/** Names the environments, with the typed flags that say where those are. The file has the rest. */
function environmentWords(names: readonly string[] | "all", typed: readonly string[]): string[] {
  const kept = ([["--config"], ["--context"], ["--namespace", "-n"]] as const).flatMap(([long, short]) => {
    const value = valueIn(typed, long, short);
    return value === undefined ? [] : [short ?? long, value];
  });
  return [...(names === "all" ? ["--all-envs"] : names.flatMap((name) => ["--env", name])), ...kept];
}

function withPlace(words: readonly string[], { place, env }: Invocation): string[] {
  const missing = (value: string | undefined, long: string, short?: string): string[] =>
    value && valueIn(words, long, short) === undefined ? [short ?? long, value] : [];
  const { KUBECONFIG: kubeconfig, KUBERNETES_SERVICE_HOST: inPod } = env;
  const added = [
    ...missing(place?.namespace, "--namespace", "-n"),
    // A pod's own account is no context of any kubeconfig.
    ...missing(inPod && place?.context === "in-cluster" ? undefined : place?.context, "--context"),
    // The variable may have been set for this one command, and two files often share a context's name.
    ...missing(kubeconfig?.includes(delimiter) ? undefined : kubeconfig, "--kubeconfig"),
  ];
  return words.toSpliced(words.includes("--") ? words.indexOf("--") : words.length, 0, ...added);
}

/** The connection flags that were typed. The context is left to `withPlace`. */
function identityIn(typed: readonly string[]): string[] {
  return connectionWordsIn(typed).flatMap((words) => (/^--context(=|$)/.test(words[0] ?? "") ? [] : words));
}

/** The connection flags that were typed, ready to paste after a kubectl command. */
export function connectionText(typed: readonly string[]): string[] {
  return withoutValues(connectionWordsIn(typed).flat()).map((word) => quoted(word, process.platform));
}

const HIDDEN = "...";

/** Hides the token, and parameters, bindings and a chart's values, which often end up in Secrets. This line often ends up in a CI log. */
function withoutValues(typed: readonly string[]): string[] {
  return typed.map((word, index) => {
    const before = typed[index - 1] ?? "";
    if (before === "--token") return HIDDEN;
    if (/^(-s|--server)$/.test(before) || /^(-s|--server=)/.test(word)) return word.replace(/(?<=\/\/).*@/s, "");
    if (/^--set(-string)?$/.test(before)) return HIDDEN;
    if (before === "--bindings") return word.startsWith("@") ? word : HIDDEN;
    if (/^(-[Rvy]*p|--param)$/.test(before)) return word.replace(/=.*/s, `=${HIDDEN}`);
    return word.replace(
      /^(--token=|--set(?:-string)?=|--bindings=(?!@)|(?:-[Rvy]*p=?|--param=)[^=]+=).*/s,
      `$1${HIDDEN}`,
    );
  });
}

function quoted(word: string, platform: NodeJS.Platform): string {
  if (platform === "win32") return /^[\w+=:./\\-]+$/.test(word) ? word : `"${word.replaceAll('"', '""')}"`;
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
