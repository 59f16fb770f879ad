// What `new`, `expose` and `shard` share on the command line.
import { existsSync } from "node:fs";
import type { Option } from "commander";
import type { GeneratorResult } from "../../commands/generators/result.ts";
import { Refusal } from "../../model/problem.ts";
import { flag, group, repeated } from "../flag.ts";
import { inputFlags } from "../flags.ts";
import type { Data } from "../task.ts";

export function exposureFlags(portDescription: string, ...more: readonly Option[]): Option[] {
  return group("Service and Ingress", [
    flag("--port <port>", `${portDescription}; as 8080, 53/udp or 80:8080; repeatable`, "ports").argParser(repeated),
    ...more,
    flag("--all-ports", "expose every declared port, not only the first"),
    flag("--type <type>", "ClusterIP (the default), NodePort or LoadBalancer"),
    flag("--host <host>", "add an Ingress for this host"),
    flag("--tls-secret <name>", "the Secret with the host's certificate"),
    flag("--ingress-class <name>", "the Ingress's class (default: the cluster's)"),
  ]);
}

export function sourceFlags(): Option[] {
  const wanted = ["--filename", "--recursive", "--kustomize", "--param", "--param-file", "--ignore-unknown-parameters"];
  return inputFlags().filter(({ long = "" }) => wanted.includes(long));
}

/** Separates arguments from file names. `-f` takes every word that follows it, arguments included. */
export function splitFiles(
  typed: readonly string[],
  given: readonly string[] | undefined,
): { words: string[]; files: string[] | undefined } {
  const isArgument = (word: string, index: number): boolean =>
    index > 0 &&
    /^([a-z.\d]+\/[a-z\d.-]+|[\w-]+=\w*)$/i.test(word) &&
    !/\.(ya?ml|json)$/.test(word) &&
    !existsSync(word);
  return {
    words: [...(given ?? []).filter(isArgument), ...typed],
    files: given?.filter((word, index) => !isArgument(word, index)),
  };
}

/** Reads `TYPE/NAME`, which may also be two words. */
export function targetIn(words: readonly string[]): string | undefined {
  if (words.length < 2 || (words.length === 2 && !words.join().includes("/"))) return words.join("/") || undefined;
  throw new Refusal({ code: "usage", message: `It takes one TYPE/NAME, and was given ${words.join(" ")}` });
}

/** Splits `NAME=VALUE`. Unlike commander's, the error does not repeat the text, which may be a secret. */
export function pairIn(text: string, flagName: string, form = "NAME=VALUE"): [string, string] {
  const split = text.indexOf("=");
  if (split > 0) return [text.slice(0, split), text.slice(split + 1)];
  throw new Refusal({ code: "usage", message: `Each ${flagName} must be ${form}` });
}

export function manifestsOf({ manifests, omitted }: GeneratorResult): Data {
  return { manifests, omitted };
}
