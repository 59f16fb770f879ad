// kubectl's connection flags, on krane's command line.
import type { ConnectionOptions } from "../../kube/types.ts";
import { misuse } from "../../model/problem.ts";
import { CONNECTION_FLAGS } from "./commands.ts";
import type { Parsed } from "./grammar.ts";

export function connectionOf({ texts, booleans }: Parsed): ConnectionOptions {
  const entries = CONNECTION_FLAGS.flatMap((option) => {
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
