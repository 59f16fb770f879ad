// The environment variables that krane reads.
import { existsSync } from "node:fs";
import { delimiter } from "node:path";
import { misuse, refuseIfAny } from "../../model/problem.ts";

export const LEVELS = ["debug", "info", "warn", "error", "fatal"] as const;
export type Level = (typeof LEVELS)[number];

export function levelIn(env: NodeJS.ProcessEnv): Level {
  if (env.DEBUG !== undefined) return "debug";
  return LEVELS.find((level) => level === env.LEVEL?.toLowerCase()) ?? "info";
}

/** How many of a failed container's last lines to show. Undefined leaves the default. */
export function logLinesIn(env: NodeJS.ProcessEnv): number | undefined {
  const limit = env.KRANE_LOG_LINE_LIMIT;
  if (env.DISABLE_FETCHING_LOG_INFO !== undefined) return 0;
  if (!limit) return undefined;
  if (/^\d{1,9}$/.test(limit)) return Number(limit);
  const message = `KRANE_LOG_LINE_LIMIT is ${JSON.stringify(limit)}, and must be a whole number`;
  throw misuse(message);
}

/** Rewrites krane's KUBECONFIG in kubectl's form. krane also splits at `;`, and refuses a file that is missing. */
export function kubeconfigIn(env: NodeJS.ProcessEnv): string {
  const paths = (env.KUBECONFIG ?? "")
    .split(";")
    .flatMap((part) => part.split(delimiter))
    .filter(Boolean);
  const message = "KUBECONFIG names this file, which does not exist";
  refuseIfAny(paths.filter((path) => !existsSync(path)).map((source) => ({ code: "kubeconfig", source, message })));
  return paths.join(delimiter);
}
