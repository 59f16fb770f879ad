import type { Runtime } from "../kube/runtime.ts";
import type { Key, KubeObject } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Route } from "../plan/steps.ts";
import { gateway } from "./gateway.ts";
import type { Router } from "./router.ts";
import { serviceSelector } from "./service-selector.ts";

/** One router with its share of some routes. */
export type RouterWork = {
  objects: KubeObject[];
  move: (runtime: Runtime, written?: readonly Key[]) => Promise<Problem[]>;
  awaitMoved: (runtime: Runtime, between?: () => Promise<Problem[]>) => Promise<Problem[]>;
};

function workOf<R extends Route>(router: Router<R>, routes: readonly R[]): RouterWork[] {
  if (routes.length === 0) return [];
  return [
    {
      objects: routes.flatMap(router.objectsOf),
      move: (runtime, written = []) => router.move(runtime, routes, written),
      awaitMoved: (runtime, between = async () => []) => router.awaitMoved(runtime, routes, between),
    },
  ];
}

/** The routers of these routes, in the order in which they move: a Service's selector before the weight that leads to it. */
export function routersOf(routes: readonly Route[]): RouterWork[] {
  return [
    ...workOf(
      serviceSelector,
      routes.filter((route) => route.router === "service-selector"),
    ),
    ...workOf(
      gateway,
      routes.filter((route) => route.router === "gateway"),
    ),
  ];
}
