import type { KubeObject } from "../model/object.ts";
import { apiVersionOf } from "../model/resource-type.ts";
import { type Fields, itemsAt, textAt } from "../util/data.ts";
import { hasCode } from "./api-error.ts";
import type { Client } from "./client.ts";
import { collectionPath, objectPath, withQuery } from "./paths.ts";
import type { Address, CallOptions, Collection, Endpoint } from "./types.ts";

export type Listing = { items: KubeObject[]; resourceVersion: string };

const PAGE_SIZE = 2000;

export function acceptMetadata(kind: "PartialObjectMetadata" | "PartialObjectMetadataList"): string {
  return `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;
}

/** Sets `apiVersion` and `kind`. A list's items come without them, and metadata-only objects with the wrong ones. */
export function asObject(type: Endpoint, fields: Fields): KubeObject {
  return Object.assign(fields, { apiVersion: apiVersionOf(type), kind: type.kind }) as KubeObject;
}

export async function get(client: Client, address: Address, options?: CallOptions): Promise<KubeObject | undefined> {
  try {
    return asObject(
      address.type,
      await client.json({ path: objectPath(address), gzip: true, signal: options?.signal }),
    );
  } catch (error) {
    if (hasCode(error, 404)) return undefined;
    throw error;
  }
}

export async function list(client: Client, collection: Collection, signal?: AbortSignal): Promise<Listing> {
  try {
    return await listPages(client, collection, PAGE_SIZE, signal);
  } catch (error) {
    if (!hasCode(error, 410)) throw error;
    // The continue token has expired, so the list is read again in one piece.
    return listPages(client, { ...collection, cached: false }, undefined, signal);
  }
}

async function listPages(
  client: Client,
  collection: Collection,
  limit?: number,
  signal?: AbortSignal,
): Promise<Listing> {
  const { type, labelSelector, fieldSelector, metadataOnly, cached } = collection;
  const accept = metadataOnly ? acceptMetadata("PartialObjectMetadataList") : undefined;
  const items: KubeObject[] = [];
  let next: string | undefined;
  for (;;) {
    const position = next ? { continue: next } : { resourceVersion: cached && "0" };
    const path = withQuery(collectionPath(collection), { labelSelector, fieldSelector, limit, ...position });
    const page = await client.json({ path, accept, gzip: true, signal });
    for (const item of itemsAt(page, "items")) items.push(asObject(type, item));
    next = textAt(page, "metadata", "continue");
    if (!next) return { items, resourceVersion: textAt(page, "metadata", "resourceVersion") ?? "" };
  }
}
