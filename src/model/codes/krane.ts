/** The codes of krane and run. */
export const KRANE_CODES = {} as const;
