import { SIGNAL_EXIT, type StopSignal } from "./exit-codes.ts";

const STOP_SIGNALS: readonly StopSignal[] = ["SIGINT", "SIGTERM"];

export type Signals = { signal: AbortSignal; caught: () => StopSignal | undefined; release: () => void };

/**
 * Handles SIGINT and SIGTERM. The first aborts, so that the operation can leave things safe, and the second exits at
 * once.
 */
export function catchSignals(onFirst: () => void): Signals {
  const controller = new AbortController();
  let caught: StopSignal | undefined;
  const handle = (name: StopSignal): void => {
    if (caught) process.exit(SIGNAL_EXIT[name]);
    caught = name;
    onFirst();
    controller.abort();
  };
  for (const name of STOP_SIGNALS) process.on(name, handle);
  return {
    signal: controller.signal,
    caught: () => caught,
    release: () => {
      for (const name of STOP_SIGNALS) process.off(name, handle);
    },
  };
}
