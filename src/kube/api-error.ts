import type { Status, StatusCause } from "kubernetes-types/meta/v1.js";

/**
 * An error status from the API server. Its message may quote a Secret's value, so it is redacted before it is shown.
 */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly code: number;
  readonly reason: string;
  readonly details: NonNullable<Status["details"]>;
  readonly causes: readonly StatusCause[];

  constructor(code: number, { message, reason = "", details = {} }: Status) {
    super(message ?? `the server answered ${code}`);
    this.code = code;
    this.reason = reason;
    this.details = details;
    this.causes = details.causes ?? [];
  }
}

export function hasCode(error: unknown, ...codes: readonly number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Whether validation, admission or RBAC turned the request down, so that it changed nothing. */
export function isRejected(error: unknown): error is ApiError {
  return hasCode(error, 400, 403, 422);
}

/** Awaits an optional read. Resolves to undefined when it is forbidden, or its type is not served. */
export async function ifAllowed<T>(read: Promise<T>, ...alsoIgnored: readonly number[]): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (hasCode(error, 403, 404, ...alsoIgnored)) return undefined;
    throw error;
  }
}
