import type { HealthOptions } from "./types.ts";

export const DEFAULT_HEALTH_OPTIONS: HealthOptions = { maxRestarts: 2, settle: 5000 };
