import type { Config } from "../sources/config/read.ts";

export type { Config, ConfigOptions, Environment } from "../sources/config/read.ts";

/**
 * Reads tiderun.yaml as options for the other functions. It rejects with an error whose `problems` have each mistake.
 * `release` wins over the file's, which may then be absent.
 */
export async function readConfig(path?: string, given?: { release?: string }): Promise<Config> {
  return (await import("../sources/config/read.ts")).readConfig(path, given);
}

/** For the command line: `release` stands in only where the file names none. */
export async function readConfigOr(path: string, release: string | undefined): Promise<Config> {
  return (await import("../sources/config/read.ts")).readConfigWith(path, (own) => own ?? release);
}
