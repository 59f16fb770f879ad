import type { Policy } from "./types.ts";

export const DEFAULT_POLICY: Policy = { maxRestarts: 2, settle: 5000, settleAll: false };
