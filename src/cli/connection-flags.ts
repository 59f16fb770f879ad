// The flags that say which server to reach, and as whom. They have kubectl's names.
import { Command, InvalidArgumentError, type Option } from "commander";
import type { ConnectionOptions } from "../kube/types.ts";
import { DURATION_FORMS, parseDuration } from "../util/duration.ts";
import { flag, nonEmpty, notAFlag, repeated } from "./flag.ts";

/** Refuses a second value that differs from the first. A wrapper script's context must not lose quietly to another. */
function onlyOne(text: string, earlier: string | undefined): string {
  if (earlier === undefined || earlier === text) return notAFlag(text);
  throw new InvalidArgumentError(`It was already given as '${earlier}'. Give only one.`);
}

/**
 * Refuses a flag in a token's place. With an unset variable, `--token $TOKEN --context prod` would otherwise reach the
 * current context. A real token may start with hyphens, so the word must have a flag's whole shape.
 */
function token(text: string): string {
  if (!/^(--[a-z]+(-[a-z]+)*|-[a-zA-Z])(=|$)/.test(text)) return nonEmpty(text);
  throw new InvalidArgumentError("That is a flag, so the value is missing.");
}

/** Parses a duration. A bare number is seconds, as with kubectl. */
function milliseconds(text: string): number {
  const parsed = parseDuration(/^\d+$/.test(text) ? `${text}s` : text);
  if (parsed === undefined) throw new InvalidArgumentError(`It must be ${DURATION_FORMS}.`);
  return parsed;
}

function identityFlags(): Option[] {
  return [
    flag("--context <context>", "the kubeconfig context (default: the current one)").argParser(onlyOne),
    flag("--kubeconfig <path>", "the kubeconfig file (default: $KUBECONFIG, or ~/.kube/config)").argParser(notAFlag),
    flag("--as <user>", "act as this user").argParser(notAFlag),
    flag("--as-group <group>", "act as a member of this group; repeatable", "asGroups").argParser(repeated),
  ];
}

/** The flags that replace parts of the kubeconfig. Few people need them, so a command's help only names them. */
export function overrideFlags(): Option[] {
  const insecure = "accept any certificate from the server";
  return [
    flag("-s, --server <url>", "the API server's address").argParser(notAFlag),
    flag("--token <token>", "a bearer token").argParser(token),
    flag("--certificate-authority <path>", "the certificates to trust").argParser(notAFlag),
    flag("--client-certificate <path>", "a client certificate").argParser(notAFlag),
    flag("--client-key <path>", "the client certificate's key").argParser(notAFlag),
    flag("--insecure-skip-tls-verify", insecure),
    flag("--insecure-skip-tls-verify=true", insecure, "insecureSkipTlsVerify").preset(true),
    flag("--insecure-skip-tls-verify=false", insecure, "insecureSkipTlsVerify").preset(false),
    flag("--tls-server-name <name>", "the name to expect in the server's certificate").argParser(notAFlag),
    flag("--cluster <cluster>", "the kubeconfig cluster, in place of the context's").argParser(notAFlag),
    flag("--user <kubeconfig-user>", "the kubeconfig user, in place of the context's").argParser(notAFlag),
    flag("--request-timeout <duration>", "a limit on each request, but not on a watch or a log").argParser(
      milliseconds,
    ),
  ].map((option) => option.hideHelp());
}

export function connectionFlags(): Option[] {
  return [...identityFlags(), ...overrideFlags()];
}

/** How many words the flag at the start of `word` takes up, its value included. It is 0 for any other word. */
export function lengthOfFlag(flags: readonly Option[], word: string): number {
  const [name] = word.split("=", 1);
  const known = flags.find(({ long, short }) => name === long || name === short);
  if (known) return known.required && name === word ? 2 : 1;
  return flags.some(({ short }) => short && word.startsWith(short)) ? 1 : 0;
}

/** The connection flags of a command line, each with its value. The line need not be valid. */
export function connectionWordsIn(words: readonly string[]): string[][] {
  const flags = connectionFlags();
  const found: string[][] = [];
  for (let index = 0, length; index < words.length && words[index] !== "--"; index += length || 1) {
    length = lengthOfFlag(flags, words[index] ?? "");
    if (length > 0 && index + length <= words.length) found.push(words.slice(index, index + length));
  }
  return found;
}

/** What those flags parse to. It throws if one has a bad value. */
export function connectionIn(words: readonly string[]): ConnectionOptions {
  const parser = new Command().exitOverride().configureOutput({ outputError: () => {} });
  for (const option of connectionFlags()) parser.addOption(option);
  return parser.parse(connectionWordsIn(words).flat(), { from: "user" }).opts();
}

/** The names of the flags that a command's help does not describe. */
export function overrideFlagNames(): string[] {
  return overrideFlags().flatMap(({ long = "" }) => (long.includes("=") ? [] : [long]));
}

export function overridesHelp(): string {
  const sentence = `As in kubectl: ${overrideFlagNames().join(", ")}.`;
  return sentence.replaceAll(/(.{1,78})(?: |$)/g, "  $1\n").trimEnd();
}
