// kubectl's connection flags, on krane's command line.
import type { ConnectionOptions } from "../../kube/types.ts";
import { misuse } from "../../model/problem.ts";
import { overrideFlags } from "../connection-flags.ts";
import type { FlagSpec } from "./commands.ts";
import type { Parsed } from "./grammar.ts";

const FLAGS = overrideFlags().filter((option) => !option.name().includes("="));

export const CONNECTION: Record<string, FlagSpec> = Object.fromEntries(
  FLAGS.map((option) => [
    option.name(),
    { type: option.required ? "text" : "boolean", about: option.description, ours: true, hidden: true },
  ]),
);

export function connectionOf({ texts, booleans }: Parsed): ConnectionOptions {
  const entries = FLAGS.flatMap((option) => {
    const text = texts[option.name()];
    try {
      const value: unknown = text === undefined ? booleans[option.name()] : option.parseArg?.(text, undefined);
      return value === undefined ? [] : [[option.attributeName(), value]];
    } catch (error) {
      throw misuse(`The value of ${option.long} is invalid`, error instanceof Error ? error.message : undefined);
    }
  });
  return Object.fromEntries(entries);
}

/** Drops the context where `--server` stands in for a kubeconfig. krane's command line cannot leave it out. */
export async function withoutNeedlessContext<Options extends ConnectionOptions>(options: Options): Promise<Options> {
  if (!options.server) return options;
  const { kubeconfigNames } = await import("../../commands/names.ts");
  return (await kubeconfigNames("contexts", options)).length > 0 ? options : { ...options, context: undefined };
}
