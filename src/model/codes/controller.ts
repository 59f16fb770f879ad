/** The codes of rolling-update and controller. */
export const CONTROLLER_CODES = {} as const;
