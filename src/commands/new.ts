import { addressesOf, type AppAddress } from "../generators/addresses.ts";
import { appNameFor, generateApp } from "../generators/app.ts";
import type { Machine } from "../generators/registry/docker-config.ts";
import type { PortRequest } from "../model/exposure.ts";
import { isKind } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { misuse, Refusal } from "../model/problem.ts";
import { typeOf } from "../model/resource-type.ts";
import type { Exposure } from "../plan/expose/objects.ts";
import { formatPort, type Port } from "../plan/expose/ports.ts";
import { parseParameterFile } from "../sources/openshift/parameter-file.ts";
import { execProgram } from "../sources/program.ts";
import { readText } from "../sources/text.ts";
import { uniqueBy } from "../util/data.ts";
import { checkReplicas, checkVariables, exposureOf, type ExposureOptions, imageOf } from "./generators/options.ts";
import { type GeneratorResult, type GeneratorOutput, offline } from "./generators/result.ts";
import type { ClusterOptions, DeployOptions, VerdictOptions } from "./options.ts";
import { operate } from "./session.ts";
import { badOption } from "./validate.ts";

export type NewOptions = ClusterOptions &
  ExposureOptions &
  VerdictOptions &
  Pick<DeployOptions, "onFailure" | "createNamespace" | "message"> & {
    /** The images. Each becomes a Deployment of its own. */
    images: readonly string[];
    /** A command in place of the image's entrypoint. */
    command?: readonly string[];
    replicas?: number;
    /** Environment variables. They win over `envFiles`, in which the last file wins. */
    env?: Readonly<Record<string, string>>;
    envFiles?: readonly string[];
    /** Variables that go into a Secret. They win over the others. */
    secrets?: Readonly<Record<string, string>>;
    /** False makes no Service. */
    expose?: boolean;
    /** Deploys the manifests, and prunes nothing. */
    deploy?: boolean;
    /** The release's name. It defaults to the first Deployment's. */
    release?: string;
  };

/** The result of `newApp`. `manifests` hold the Secret's values. After a deploy it is empty, and `addresses` is set. */
export type NewResult = GeneratorResult & { addresses?: AppAddress[] };

function containerPortOf({ port, target = port, protocol = "TCP" }: PortRequest): Port {
  if (typeof target === "number") return { number: target, protocol };
  throw badOption("--port", target, "a number, as an image's ports have no names");
}

async function portsInRegistry(image: string, signal: AbortSignal): Promise<Port[]> {
  // The registry client is imported lazily, because its node:http takes about 30 ms to load on Node 22.
  const [{ readExposedPorts }, { loginFor }] = await Promise.all([
    import("../generators/registry/exposed-ports.ts"),
    import("../generators/registry/docker-config.ts"),
  ]);
  const machine: Machine = {
    env: process.env,
    readText: (path) => readText(path, signal),
    run: (command, input) => execProgram(command, { name: command[0], input, signal }),
  };
  try {
    return await readExposedPorts(imageOf(image), { loginFor: (registry) => loginFor(registry, machine), signal });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const hint = "The registry is asked only for the image's ports. With --port it is not needed.";
    throw new Refusal(error.problems.map((problem) => ({ object: image, ...problem, hint })));
  }
}

async function plainVariablesOf(options: NewOptions, signal: AbortSignal): Promise<Record<string, string>> {
  const { env = {}, envFiles = [], secrets = {} } = options;
  checkVariables("--env", env);
  checkVariables("--secret", secrets);
  const all = new Map<string, string>();
  for (const path of envFiles) {
    const variables = parseParameterFile(await readText(path, signal), path);
    checkVariables(path, Object.fromEntries(variables));
    for (const [name, value] of variables) all.set(name, value);
  }
  for (const [name, value] of Object.entries(env)) all.set(name, value);
  for (const name of Object.keys(secrets)) all.delete(name);
  return Object.fromEntries(all);
}

/** Checks that the options make sense together, and returns a name for each image. */
function namesOf({ images, command = [], expose, deploy, release }: NewOptions, exposure: Exposure): string[] {
  const { name, host, type, allPorts } = exposure;
  if (images.length === 0) throw misuse("No image is given");
  const names = images.map(imageOf).map((image) => name ?? appNameFor(image));
  if (images.length > 1 && (name ?? host ?? command[0]) !== undefined)
    throw misuse("--name, --host and a command each go with one image", "A command comes after --.");
  const repeated = names.find((one, index) => names.indexOf(one) < index);
  if (repeated) throw misuse(`Two images would both be named ${repeated}`, "Run new for each, with its own --name.");
  if (expose === false && (host ?? type ?? allPorts))
    throw misuse("--no-expose does not go with --host, --type or --all-ports");
  if (release !== undefined && !deploy) throw misuse("--release goes with --deploy");
  return names;
}

async function generate(options: NewOptions, signal: AbortSignal): Promise<GeneratorOutput> {
  const { images, command = [], replicas = 1, secrets = {} } = options;
  const exposure = exposureOf(options);
  const names = namesOf(options, exposure);
  checkReplicas("--replicas", replicas);
  const given = uniqueBy((exposure.ports ?? []).map(containerPortOf), formatPort);
  const env = await plainVariablesOf(options, signal);
  const made: GeneratorOutput = { objects: [], notes: [] };
  for (const [index, image] of images.entries()) {
    const ports = given.length > 0 ? given : await portsInRegistry(image, signal);
    if (ports.length === 0 && (exposure.host ?? exposure.type)) {
      const message = "it declares no port, and --host and --type need one";
      throw new Refusal({ code: "no-port", object: image, message, hint: "Give the one it listens on with --port." });
    }
    const app = { name: names[index] ?? "", image, replicas, command, ports, env, secrets };
    const { objects, notes } = generateApp({ ...app, exposure: options.expose === false ? undefined : exposure });
    made.objects.push(...objects);
    made.notes.push(...notes);
  }
  return made;
}

/** Reads the app's addresses. The deploy has passed by now, so a failure here only leaves them out. */
async function readAddresses(options: ClusterOptions, manifests: readonly KubeObject[]): Promise<AppAddress[]> {
  const entrances = manifests.filter((object) => isKind(object, "Service", "Ingress.networking.k8s.io")).toReversed();
  if (entrances.length === 0) return [];
  const { addresses } = await operate(options, { addresses: [] as AppAddress[] }, async (session) => {
    const { cluster, namespace } = session;
    const discovery = await cluster.discover(session);
    const reads = entrances.map(async (object) => {
      const type = typeOf(discovery, object);
      const live = type && (await cluster.get({ type, namespace, name: object.metadata.name }, session));
      return live ? addressesOf(live) : [];
    });
    return { outcome: "succeeded", addresses: (await Promise.all(reads)).flat() };
  });
  return addresses;
}

/**
 * Generates the manifests that serve each image, and may deploy them. A registry is asked only when `ports` is not
 * given.
 */
export async function newApp(options: NewOptions): Promise<NewResult> {
  const generated = await offline(options, (signal) => generate(options, signal));
  const { manifests } = generated;
  const first = manifests.find((object) => isKind(object, "Deployment.apps"));
  if (!options.deploy || !first) return generated;

  const { deploy } = await import("./deploy.ts");
  const { images: _images, release = first.metadata.name, ...shared } = options;
  const result = await deploy({ ...shared, release, objects: manifests, prune: false });
  if (result.outcome !== "succeeded") return { ...result, manifests: [] };
  return { ...result, manifests: [], addresses: await readAddresses({ ...shared, onEvent: undefined }, manifests) };
}
