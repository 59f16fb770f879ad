import type { Runtime } from "../kube/runtime.ts";
import type { Problem } from "../model/problem.ts";
import type { Route } from "../plan/steps.ts";

/** A way to send traffic to one version of a Deployment and not another. Each function resolves to its problems. */
export type Router = {
  /** Makes the writes that send traffic by these routes. */
  move: (runtime: Runtime, routes: readonly Route[]) => Promise<Problem[]>;
  /** Waits until traffic follows them. `between` runs between looks, and may end the wait with problems of its own. */
  awaitMoved: (runtime: Runtime, routes: readonly Route[], between: () => Promise<Problem[]>) => Promise<Problem[]>;
  /** Notes on the Deployments which has the traffic. */
  mark: (runtime: Runtime, routes: readonly Route[]) => Promise<Problem[]>;
};
