// From an image's name, through its index and its manifest, to the ports in its config.
import { hash } from "node:crypto";
import { parsePort } from "../../model/exposure.ts";
import { DIGEST, type ImageName } from "../../model/image.ts";
import type { Port } from "../../plan/expose/ports.ts";
import { type Fields, fieldsAt, isFields, itemsAt, textAt } from "../../util/data.ts";
import { badAnswer, jsonIn } from "./http.ts";
import { type Access, openRepository, type Read } from "./repository.ts";

const MANIFEST_TYPES = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");
const CONFIG_TYPES = ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
const MAX_NESTED_INDEXES = 4;

async function readJson(read: Read, kind: "manifests" | "blobs", reference: string): Promise<Fields> {
  const body = await read(`${kind}/${reference}`, kind === "manifests" ? MANIFEST_TYPES : undefined);
  const [algorithm = "", expected] = reference.split(":");
  if (expected !== undefined && hash(algorithm, body) !== expected)
    throw badAnswer(`what the registry sent for ${reference} does not have that digest`);
  const value = jsonIn(body);
  if (isFields(value)) return value;
  throw badAnswer("the registry's answer is not JSON, so it may be no registry");
}

function digestIn(descriptor: unknown): string {
  const digest = textAt(descriptor, "digest") ?? "";
  if (DIGEST.test(digest)) return digest;
  throw badAnswer("the image's index or manifest leads to no image");
}

/**
 * Picks an image from an index, preferring linux/amd64. The nodes' platform is not known, and the choice must not
 * depend on this machine's. Entries for `unknown` are attestations.
 */
function likeliestIn(index: Fields): Fields | undefined {
  const platformOf = (entry: Fields): string =>
    `${textAt(entry, "platform", "os")}/${textAt(entry, "platform", "architecture")}`;
  const images = itemsAt(index, "manifests").filter((entry) => !platformOf(entry).startsWith("unknown/"));
  return (
    images.find((entry) => platformOf(entry) === "linux/amd64") ??
    images.find((entry) => platformOf(entry).startsWith("linux/")) ??
    images[0]
  );
}

/** Reads an image's exposed ports, TCP first and then by number. Its config does not keep the Dockerfile's order. */
export async function readExposedPorts(image: ImageName, access: Access): Promise<Port[]> {
  const read = openRepository(image, access);
  let manifest = await readJson(read, "manifests", image.reference);
  for (let depth = 0; manifest.manifests && depth < MAX_NESTED_INDEXES; depth++)
    manifest = await readJson(read, "manifests", digestIn(likeliestIn(manifest)));
  const type = textAt(manifest, "config", "mediaType");
  if (type === undefined || !CONFIG_TYPES.includes(type))
    throw badAnswer(`it is not a Docker (schema 2) or OCI image${type ? `: its config is ${type}` : ""}`);
  const config = await readJson(read, "blobs", digestIn(manifest.config));
  return Object.keys(fieldsAt(config, "config", "ExposedPorts"))
    .flatMap((text): Port[] => {
      const { port, protocol = "TCP" } = parsePort(text) ?? {};
      return port === undefined ? [] : [{ number: port, protocol }];
    })
    .toSorted((a, b) => Number(b.protocol === "TCP") - Number(a.protocol === "TCP") || a.number - b.number);
}
