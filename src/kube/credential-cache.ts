// Shares the runs of credential plugins between connections, so that one login serves them all.
import { untilAborted } from "./abort.ts";

/** What a plugin gave. */
export type Issued = { token?: string; certificate?: { cert: string; key: string }; expiresAt: number };

export type PluginInvocation = {
  /** Equal for two invocations with the same command, arguments and environment. */
  key: string;
  mayPrompt: boolean;
  /** Runs the plugin, and ends it when the signal aborts. */
  run: (signal: AbortSignal) => Promise<Issued>;
};

export type CredentialCache = {
  /** The answer to an invocation. The plugin runs only if the last answer has expired, or is the `rejected` one. */
  obtain: (invocation: PluginInvocation, options: { signal: AbortSignal; rejected?: Issued }) => Promise<Issued>;
};

type Run = { answer: Promise<Issued>; issued?: Issued; waiters: number; stop: AbortController };

/** Makes a cache for the `credentialCache` option. It keeps credentials in memory only. */
export function createCredentialCache(): CredentialCache {
  const runs = new Map<string, Run>();
  /** Settles when the last plugin in the queue for the terminal has ended. */
  let terminal: Promise<unknown> = Promise.resolve();

  function start({ key, mayPrompt, run }: PluginInvocation): Run {
    const stop = new AbortController();
    const begin = (): Promise<Issued> => {
      stop.signal.throwIfAborted();
      return run(stop.signal);
    };
    const answer = mayPrompt ? terminal.then(begin) : begin();
    const started: Run = { answer, waiters: 0, stop };
    const ended = answer.then(
      (issued) => (started.issued = issued),
      () => undefined,
    );
    if (mayPrompt) terminal = ended;
    runs.set(key, started);
    return started;
  }

  return {
    async obtain(invocation, { signal, rejected }) {
      signal.throwIfAborted();
      const last = runs.get(invocation.key);
      const isStale = last?.issued && (last.issued === rejected || last.issued.expiresAt <= Date.now());
      const run = last && !isStale ? last : start(invocation);
      run.waiters++;
      try {
        return await untilAborted(run.answer, signal);
      } finally {
        // A run that has failed is forgotten. One that is under way is ended only when no connection waits for it.
        if (--run.waiters === 0 && !run.issued) {
          runs.delete(invocation.key);
          run.stop.abort();
        }
      }
    },
  };
}
