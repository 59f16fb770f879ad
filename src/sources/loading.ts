import type { RenderedChart } from "../model/record.ts";
import type { EncryptedValue } from "../model/secret-values.ts";
import type { InputUsage } from "./limits.ts";
import type { InputOptions, LoadContext, ReadFile } from "./options.ts";
import type { Report } from "./report.ts";

/** One load in progress. */
export type Loading = {
  options: InputOptions;
  context: LoadContext;
  usage: InputUsage;
  report: Report;
  files: ReadFile[];
  charts: RenderedChart[];
  encrypted: EncryptedValue[];
  pausedAt: number;
};
