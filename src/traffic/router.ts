import type { Runtime } from "../kube/runtime.ts";
import type { Key, KubeObject } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Route } from "../plan/steps.ts";

/** A way to divide traffic between versions of a Deployment. Each function resolves to its problems. */
export type Router<R extends Route> = {
  /** The objects that it writes for a route. */
  objectsOf: (route: R) => KubeObject[];
  /** Makes the writes that send traffic by these routes. The objects in `written` already do. */
  move: (runtime: Runtime, routes: readonly R[], written: readonly Key[]) => Promise<Problem[]>;
  /** Waits until traffic follows them. `between` runs between looks, and may end the wait with problems of its own. */
  awaitMoved: (runtime: Runtime, routes: readonly R[], between: () => Promise<Problem[]>) => Promise<Problem[]>;
};
