import { randomInt } from "node:crypto";
import type { KubeObject } from "../model/object.ts";
import { textAt } from "../util/data.ts";
import { hasCode } from "./api-error.ts";
import type { Call, Client } from "./client.ts";
import { collectionPath, objectPath, withQuery } from "./paths.ts";
import { acceptMetadata, asObject, get } from "./reads.ts";
import type { Address, Cluster, RemoveOptions, Endpoint, WriteOptions } from "./types.ts";

type Writes = Pick<Cluster, "apply" | "create" | "update" | "patch" | "remove">;

const PATCH_TYPES = {
  json: "application/json-patch+json",
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

export function writesOf(client: Client): Writes {
  return {
    apply: async (type, object, options = {}) => {
      const address = addressOf(type, object);
      const path = withQuery(objectPath(address), { ...queryOf(options), force: options.force });
      const call = { method: "PATCH", path, body: object, contentType: "application/apply-patch+yaml" };
      return (await client.json(asWrite(call, address, options))) as KubeObject;
    },
    create: (type, object, options = {}) =>
      !object.metadata.name && object.metadata.generateName
        ? createGenerated(client, type, object, options)
        : create(client, type, object, options),
    update: async (type, object, options = {}) => {
      const address = addressOf(type, object);
      const call = { method: "PUT", path: withQuery(objectPath(address), queryOf(options)), body: object };
      return (await client.json(asWrite(call, address, options))) as KubeObject;
    },
    patch: async (address, { type, body }, options = {}) => {
      const path = withQuery(objectPath(address, options.subresource), queryOf(options));
      const call = { method: "PATCH", path, body, contentType: PATCH_TYPES[type] };
      return (await client.json(asWrite(call, address, options))) as KubeObject;
    },
    remove: (address, options = {}) => remove(client, address, options),
  };
}

function addressOf(type: Endpoint, { metadata: { namespace, name } }: KubeObject): Address {
  return { type, namespace, name };
}

function queryOf({ manager = "tiderun", dryRun }: WriteOptions): Record<string, string | undefined> {
  return { fieldManager: manager, fieldValidation: "Strict", dryRun: dryRun ? "All" : undefined };
}

function asWrite(call: Call, { type, name }: Address, { urgent, signal, beforeSend }: WriteOptions): Call {
  return { ...call, queue: urgent ? "none" : "writes", about: `${type.kind}/${name}`, signal, beforeSend };
}

/** Options that also note whether an attempt may have been stored without our hearing of it. */
function trackUncertainty(options: WriteOptions): { options: WriteOptions; inDoubt: () => boolean } {
  let inDoubt = false;
  const beforeSend = async (uncertain: boolean): Promise<void> => {
    inDoubt = uncertain;
    await options.beforeSend?.(uncertain);
  };
  return { options: { ...options, beforeSend }, inDoubt: () => inDoubt };
}

async function create(client: Client, type: Endpoint, object: KubeObject, options: WriteOptions): Promise<KubeObject> {
  const address = addressOf(type, object);
  const call = { method: "POST", path: withQuery(collectionPath(address), queryOf(options)), body: object };
  return asObject(type, await client.json(asWrite(call, address, options)));
}

/** Creates an object that has `generateName`. The name is picked here, so that a retry cannot make a second object. */
async function createGenerated(
  client: Client,
  type: Endpoint,
  object: KubeObject,
  given: WriteOptions,
): Promise<KubeObject> {
  for (let collisions = 0; ; collisions++) {
    const named = { ...object, metadata: { ...object.metadata, name: generatedName(object.metadata.generateName) } };
    const { options, inDoubt } = trackUncertainty(given);
    try {
      return await create(client, type, named, options);
    } catch (error) {
      // After an uncertain try, the object is looked up on a 403 too: a quota that the first try filled rejects the
      // retry.
      const stored = inDoubt() && hasCode(error, 403, 409) && (await get(client, addressOf(type, named), options));
      if (stored) return stored;
      if (inDoubt() || !hasCode(error, 409) || error.reason !== "AlreadyExists" || collisions === 3) throw error;
    }
  }
}

/**
 * A name as the server would generate it: at most 63 characters, the last five from an alphabet that spells no words.
 */
function generatedName(prefix = ""): string {
  const alphabet = "bcdfghjklmnpqrstvwxz2456789";
  return prefix.slice(0, 58) + Array.from({ length: 5 }, () => alphabet[randomInt(alphabet.length)]).join("");
}

async function remove(client: Client, address: Address, given: RemoveOptions): Promise<boolean> {
  const { resourceVersion, propagation = "Background", gracePeriodSeconds, dryRun } = given;
  const { options, inDoubt } = trackUncertainty(given);
  try {
    // The delete always has a precondition, or a retry could remove a new object of the same name.
    const uid = given.uid ?? (resourceVersion ? undefined : await uidOf(client, address, given.signal));
    const body = {
      apiVersion: "v1",
      kind: "DeleteOptions",
      preconditions: { uid, resourceVersion },
      propagationPolicy: propagation,
      gracePeriodSeconds,
      dryRun: dryRun ? ["All"] : undefined,
    };
    const path = withQuery(objectPath(address), { dryRun: dryRun && "All" });
    await client.json(asWrite({ method: "DELETE", path, body }, address, options));
    return true;
  } catch (error) {
    const gone = hasCode(error, 404) || (hasCode(error, 409) && /UID in (the )?precondition/.test(error.message));
    if (gone) return inDoubt();
    throw error;
  }
}

async function uidOf(client: Client, address: Address, signal?: AbortSignal): Promise<string | undefined> {
  const call = { path: objectPath(address), accept: acceptMetadata("PartialObjectMetadata"), signal };
  return textAt(await client.json(call), "metadata", "uid");
}
