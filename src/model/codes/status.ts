/** The codes of status. */
export const STATUS_CODES = {} as const;
