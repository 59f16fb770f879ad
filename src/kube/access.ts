// Asks the API server who the account is, and what it may do.
import type { Permission } from "../model/resource-type.ts";
import { at, type Fields, itemsAt, textAt } from "../util/data.ts";
import { untilAborted } from "./abort.ts";
import { ifAllowed } from "./api-error.ts";
import type { Client } from "./client.ts";
import type { Cluster } from "./types.ts";

type ResourceRule = Partial<Record<"verbs" | "apiGroups" | "resources" | "resourceNames", readonly string[]>>;

const AUTHORIZATION = "authorization.k8s.io/v1";

export function accessOf(client: Client, configuredName: string): Pick<Cluster, "denied" | "whoAmI"> {
  const rules = new Map<string, Promise<ResourceRule[]>>();
  const decisions = new Map<string, Promise<boolean>>();
  const names = new Map<string, Promise<string>>();

  /** Posts a self-review. Resolves to undefined when the account may not even ask. */
  function review(apiVersion: string, kind: string, spec?: object): Promise<Fields | undefined> {
    const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;
    return ifAllowed(client.json({ method: "POST", path, body: { apiVersion, kind, spec } }));
  }

  async function rulesIn(namespace: string): Promise<ResourceRule[]> {
    const reply = await review(AUTHORIZATION, "SelfSubjectRulesReview", { namespace });
    return itemsAt(reply, "status", "resourceRules");
  }

  async function decide(resourceAttributes: Permission): Promise<boolean> {
    const reply = await review(AUTHORIZATION, "SelfSubjectAccessReview", { resourceAttributes });
    // No answer counts as allowed, and leaves it to the real request to be refused.
    return !reply || at(reply, "status", "allowed") === true;
  }

  async function passesReview(permission: Permission): Promise<boolean> {
    const { verb, group, resource, subresource, namespace, name } = permission;
    const key = [verb, group, resource, subresource, namespace, name].join("/");
    const allowed = await remember(decisions, key, () => decide(permission));
    // A denial is not cached, because a later stage of the same deploy may grant the permission.
    if (!allowed) decisions.delete(key);
    return allowed;
  }

  async function isAllowed(permission: Permission): Promise<boolean> {
    const { namespace, name } = permission;
    const granted = namespace ? await remember(rules, namespace, () => rulesIn(namespace)) : [];
    if (granted.some((rule) => allows(rule, permission))) return true;
    // A permission that the rules lack gets an access review, because they leave out what a webhook authorizer grants.
    // The review for any name comes first, since all objects of a kind share it.
    return (await passesReview({ ...permission, name: undefined })) || (name !== undefined && passesReview(permission));
  }

  async function ownName(): Promise<string> {
    const reply = await review("authentication.k8s.io/v1", "SelfSubjectReview");
    return textAt(reply, "status", "userInfo", "username") ?? configuredName;
  }

  return {
    denied: async (permissions, options) => {
      const allowed = await untilAborted(Promise.all(permissions.map(isAllowed)), options?.signal);
      return permissions.filter((_, index) => !allowed[index]);
    },
    whoAmI: (options) => untilAborted(remember(names, "", ownName), options?.signal),
  };
}

export function allows(rule: ResourceRule, { verb, group, resource, subresource, name }: Permission): boolean {
  const has = (list: readonly string[] | undefined, ...wanted: string[]): boolean =>
    list?.some((item) => item === "*" || wanted.includes(item)) ?? false;
  const resources = subresource ? [`${resource}/${subresource}`, `*/${subresource}`] : [resource];
  return (
    (!rule.resourceNames?.length || (name !== undefined && rule.resourceNames.includes(name))) &&
    has(rule.verbs, verb) &&
    has(rule.apiGroups, group) &&
    has(rule.resources, ...resources)
  );
}

/** Shares one answer between callers, and forgets a failure. */
function remember<T>(answers: Map<string, Promise<T>>, key: string, ask: () => Promise<T>): Promise<T> {
  const known = answers.get(key);
  if (known) return known;
  const answer = ask();
  answers.set(key, answer);
  answer.catch(() => answers.delete(key));
  return answer;
}
