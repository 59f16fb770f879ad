// Writes the weights of Gateway API routes, and sees their Gateways accept them.

import { addressOf, type Runtime } from "../kube/runtime.ts";
import { idOf, type Key, keyOf, type KubeObject } from "../model/object.ts";
import { about, type Problem } from "../model/problem.ts";
import type { GatewayRoute } from "../plan/steps.ts";
import { poll } from "../util/clock.ts";
import { at, itemsAt, numberAt, textAt } from "../util/data.ts";
import { editTraffic } from "./edit.ts";
import type { Router } from "./router.ts";

export const ACCEPTANCE_LIMIT = 60_000;

/** The reasons for which a route was never attached to a parent, which so carries none of its traffic. */
const UNATTACHED = ["NotAllowedByListeners", "NoMatchingListenerHostname", "NoMatchingParent"];

/** Why the route's present weights are not known to be in force, if they are not. */
export function reasonNotAccepted(route: KubeObject): string | undefined {
  const { namespace: own, generation = 0 } = route.metadata;
  const parentOf = (ref: unknown): string => `${textAt(ref, "namespace") ?? own}/${textAt(ref, "name")}`;
  const wanted = itemsAt(route, "spec", "parentRefs").map(parentOf);
  const parents = itemsAt(route, "status", "parents")
    .map((parent) => ({ name: parentOf(parent.parentRef), conditions: itemsAt(parent, "conditions") }))
    .filter(({ name }) => wanted.includes(name))
    .filter(({ conditions }) => !conditions.some(({ reason }) => UNATTACHED.includes(String(reason))));
  if (parents.length === 0) return "no Gateway has accepted it";
  for (const { name, conditions } of parents) {
    const [accepted, resolved] = ["Accepted", "ResolvedRefs"].map((type) =>
      conditions.find((one) => one.type === type),
    );
    if (!accepted || (numberAt(accepted, "observedGeneration") ?? generation) < generation)
      return `the Gateway ${name} has not seen its new weights`;
    const fault = accepted.status === "True" ? (resolved?.status === "False" ? resolved : undefined) : accepted;
    if (fault) return `the Gateway ${name} says ${[fault.reason, fault.message].filter(Boolean).join(": ")}`;
  }
  return undefined;
}

/** Sets the weights of the routes' backends. They are written as a manual edit, so a route's next apply replaces them. */
async function writeWeights(
  runtime: Runtime,
  routes: readonly GatewayRoute[],
  written: readonly Key[],
): Promise<Problem[]> {
  const edits = routes
    .flatMap((route) => route.routes)
    .filter(({ object }) => !written.includes(keyOf(object)))
    .map(({ type, object }) =>
      editTraffic(runtime, {
        type,
        object,
        patch: { type: "merge", body: { spec: { rules: at(object, "spec", "rules") } } },
      }),
    );
  return (await Promise.all(edits)).flat();
}

async function awaitAccepted(
  runtime: Runtime,
  routes: readonly GatewayRoute[],
  between: () => Promise<Problem[]>,
): Promise<Problem[]> {
  const all = routes.flatMap((route) => route.routes);
  let pending: Problem[] = [];
  let problems: Problem[] = [];
  const look = async ({ type, object }: (typeof all)[number]): Promise<Problem[]> => {
    const live = await runtime.cluster.get(addressOf(type, idOf(object)), runtime);
    const reason = live ? reasonNotAccepted(live) : "it has been deleted";
    const message = `its weights did not take effect within a minute: ${reason}`;
    return reason
      ? [{ code: "switch-failed", ...about(object), message, hint: "Check the Gateway and its controller." }]
      : [];
  };
  await poll(runtime, ACCEPTANCE_LIMIT, async () => {
    pending = (await Promise.all(all.map(look))).flat();
    if (pending.length > 0) problems = await between();
    return pending.length === 0 || problems.length > 0;
  });
  return problems.length > 0 ? problems : pending;
}

export const gateway: Router<GatewayRoute> = {
  objectsOf: ({ routes }) => routes.map(({ object }) => object),
  move: writeWeights,
  awaitMoved: awaitAccepted,
};
