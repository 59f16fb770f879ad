// Tracks whether the API server is answering. All calls share it, so that an outage is waited out once and not by each.
import type { Emit } from "../model/events.ts";
import { Unreachable } from "../model/problem.ts";
import { formatDuration } from "../util/duration.ts";
import { ConnectionError } from "./connection.ts";
import { REQUEST_TIMEOUT } from "./request-timeout.ts";
import type { ResolvedContext } from "./resolve-context.ts";

export type Reachability = {
  answered: () => void;
  /** Notes a call's failure to get an answer, and throws `Unreachable` when there is no point in another try. */
  failed: (error: Error, call: { failures: number; failingFor: number }) => void;
  /** Whether the server has only just come back. Until its caches fill, it denies what it would allow. */
  isWarmingUp: () => boolean;
};

const MIN_TRIES = 6;
const FIRST_CONTACT_LIMIT = 1500;
const NOTE_AFTER = 1000;
const WARM_UP = 5000;
/** Failures further apart than this are not known to be one outage. */
const SAME_OUTAGE = 30_000;

const TOO_SLOW = "Check the network and the control plane, or raise --request-timeout.";
const CERTIFICATE_ERROR = /CERT|SELF_SIGNED|UNABLE_TO_(VERIFY|GET)|^ERR_(SSL|TLS)_/;

export function trackReachability(resolved: ResolvedContext, timeout: number, emit: Emit): Reachability {
  const via = resolved.proxy ? ` through the proxy ${resolved.proxy.host}` : "";
  const server = `${resolved.server.origin}${via}`;
  let everAnswered = false;
  let outage: { since: number; latest: number; noted: boolean; down: boolean } | undefined;
  let backSince = -Infinity;

  function answered(): void {
    if (outage?.down && everAnswered) backSince = performance.now();
    if (outage?.noted) emit({ type: "note", message: "Contact with the API server is back" });
    everAnswered = true;
    outage = undefined;
  }

  function failed(error: Error, { failures, failingFor }: { failures: number; failingFor: number }): void {
    const now = performance.now();
    const down = error instanceof ConnectionError && error.progress === "no-connection";
    if (!everAnswered && error instanceof ConnectionError) {
      const hopeless =
        CERTIFICATE_ERROR.test(error.code) ||
        error.code === REQUEST_TIMEOUT ||
        (down && failingFor >= FIRST_CONTACT_LIMIT);
      if (!hopeless && failures < MIN_TRIES) return;
      const message = `cannot reach the API server at ${server}: ${error.message}`;
      throw new Unreachable({ code: "unreachable", message, hint: firstContactHint(error, resolved) });
    }
    if (!outage || now - outage.latest > SAME_OUTAGE) outage = { since: now, latest: now, noted: false, down };
    outage.latest = now;
    outage.down ||= down;
    // This call's own failures count too, because other calls may be getting answers while it gets none.
    const lostFor = Math.max(now - outage.since, failures >= MIN_TRIES ? failingFor : 0);
    if (lostFor >= timeout) {
      throw new Unreachable({
        code: "unreachable",
        message: `no answer from the API server at ${server} for ${formatDuration(lostFor)}: ${error.message}`,
        hint:
          error instanceof ConnectionError && error.code === REQUEST_TIMEOUT
            ? TOO_SLOW
            : "Check the network and the control plane, then run the command again.",
      });
    }
    if (outage.noted || now - outage.since < NOTE_AFTER) return;
    outage.noted = true;
    const message = `Lost contact with the API server (${error.message}); trying for ${formatDuration(timeout)}`;
    emit({ type: "note", message });
  }

  return { answered, failed, isWarmingUp: () => performance.now() - backSince < WARM_UP };
}

function firstContactHint({ code }: ConnectionError, { context, proxy, isServerGiven }: ResolvedContext): string {
  if (code === REQUEST_TIMEOUT) return TOO_SLOW;
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID") return "Use a name that the certificate has, or set tls-server-name.";
  if (code === "ERR_SSL_WRONG_VERSION_NUMBER") return "The server does not speak TLS on this port. Check its URL.";
  if (CERTIFICATE_ERROR.test(code)) {
    if (isServerGiven) return "Check --certificate-authority, and any client certificate.";
    return `Check the certificates of context "${context}". If the cluster was re-created, fetch its kubeconfig again.`;
  }
  if (proxy) return "Check the proxy (proxy-url or HTTPS_PROXY) and its login, or add the server to NO_PROXY.";
  const meant = isServerGiven ? "this is the server" : `"${context}" is the context`;
  return `Check that ${meant} you meant, that its cluster is running, and that any VPN is up.`;
}
