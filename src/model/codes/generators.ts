/** The codes of new, expose, shard and export. */
export const GENERATOR_CODES = {} as const;
