// The interface that HTTP/2 and HTTP/1.1 connections share.
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import { textAt } from "../util/data.ts";

export type HttpRequest = {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string;
  /** How many milliseconds without a byte mean that the request is lost. */
  idleTimeout: number;
  signal: AbortSignal;
};

/**
 * A response. Reading `body` throws a `ConnectionError` when it is cut short. One that is not read must be cancelled.
 */
export type Reply = { status: number; headers: IncomingHttpHeaders; body: AsyncIterable<Buffer>; cancel: () => void };

export type Connection = {
  hasRoom: () => boolean;
  send: (request: HttpRequest) => Promise<Reply>;
  /** Takes no more requests, and lets those under way finish. */
  retire: () => void;
  close: () => void;
};

/** How far a failed request got. Only one that was `sent` can have had an effect. */
export type RequestProgress = "no-connection" | "turned-away" | "sent";

/** A request that ended without a whole answer from the API server. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
  readonly progress: RequestProgress;
  readonly code: string;

  constructor(progress: RequestProgress, cause: unknown) {
    const code = textAt(cause, "code") ?? "";
    // OpenSSL's `reason` is the readable part of its message.
    super((textAt(cause, "reason") ?? (cause instanceof Error ? cause.message : String(cause))) || code);
    this.progress = progress;
    this.code = code;
  }
}

/** A connection that has been quiet for this long is taken to be dead. */
export const IDLE_LIMIT = 15_000;

export function idleError(): Error {
  return new Error("the server stopped answering");
}
