import type { Rule } from "./annotations.ts";

export type ExposeSettings = object;

export const EXPOSE_RULES: Readonly<Record<string, Rule>> = {};
