// Why an image cannot be pulled, from the messages of containerd, CRI-O and Docker.
import type { ClusterEvent, Pod } from "../model/kinds.ts";
import { itemsAt, textAt } from "../util/data.ts";
import type { PodContainer, Trouble } from "./container.ts";
import type { Cause } from "./types.ts";

type PullRule = {
  pattern: RegExp;
  severity: Trouble["severity"];
  code: Cause["code"];
  /** What to say of the image, in place of the runtime's own message. */
  summary?: string;
  /** What to say of the image before the runtime's own message. */
  lead?: string;
  hint: string;
};

const UNREACHABLE = {
  severity: "slow",
  code: "image-pull-failing",
  hint: "Check that the nodes can reach the registry.",
} as const;

/** The first rule that matches decides. Passing faults come first, because their messages often say "not found" too. */
const PULL_RULES: readonly PullRule[] = [
  {
    pattern: /\btoomanyrequests:|too many requests|pull rate limit|rate exceeded/i,
    severity: "slow",
    code: "image-pull-failing",
    lead: "cannot be pulled for now, because its registry limits the rate of pulls",
    hint: "The nodes will try again. An imagePullSecret for the registry, or a mirror, usually raises the limit.",
  },
  {
    // With mirrors, one message holds every host's answer. The host that gave none may well have the image.
    pattern:
      /i\/o timeout|deadline exceeded|handshake timeout|timed out|timeout exceeded|connection (refused|reset)|no such host|no route to host|network is unreachable|unexpected EOF|\b50\d (internal|bad|service|gateway)\b/i,
    ...UNREACHABLE,
  },
  {
    pattern:
      /\b(snapshot|lease)( \S+)?( does not exist|: not found)|content digest \S+ not found|from content store|failed to (prepare extraction|commit) snapshot/,
    severity: "slow",
    code: "image-pull-failing",
    lead: "cannot be unpacked on the node",
    hint: "The fault is in the node's own image store, and the node will try again. If it lasts, check the node.",
  },
  {
    pattern: /short name mode is enforcing|short-name (resolution enforced|\S+ did not resolve)/,
    severity: "doomed",
    code: "invalid-image",
    summary: "names no registry, and the node does not choose one for it",
    hint: "Write the image's name in full, starting with its registry, such as docker.io/.",
  },
  {
    pattern: /SignatureValidationFailed|Source image rejected/,
    severity: "doomed",
    code: "image-rejected",
    lead: "is rejected by the node's signature policy",
    hint: "Sign the image with a key that the nodes trust, or use a registry that their policy allows.",
  },
  {
    // This comes before "not found", because Docker Hub also says "denied" for a repository that does not exist.
    pattern:
      /(?<![\w/-])(denied|unauthorized)(?![\w/-])|authentication required|authorization failed|no basic auth|\b40[13] (unauthorized|forbidden)|insufficient_scope/i,
    severity: "blocked",
    code: "image-pull-denied",
    hint: "Check the image's name, and the pod's or its account's imagePullSecrets.",
  },
  {
    pattern: /no match(ing manifest)? for|no image found in (manifest list|image index) for/i,
    severity: "doomed",
    code: "image-not-found",
    summary: "was not found for the node's platform",
    hint: "Build the image for the nodes' architecture, or keep the pods to others with a nodeSelector on kubernetes.io/arch.",
  },
  {
    pattern: /was deleted or has expired/,
    severity: "doomed",
    code: "image-not-found",
    summary: "was not found in its registry: its tag was deleted or has expired",
    hint: "Push the image again, or use a tag that still exists.",
  },
  {
    pattern: /: not found|code = NotFound|manifest unknown|name unknown|manifest for \S+ not found/i,
    severity: "doomed",
    code: "image-not-found",
    summary: "was not found in its registry",
    hint: "Check the tag, and that the image was pushed, for this platform, before the deploy.",
  },
];

/** An image that a container needs: its own, or that of a volume that it mounts. */
type NeededImage = { reference: string; volume?: string };

function failedPullOf({ reference }: NeededImage, { message = "" }: ClusterEvent): boolean {
  return message.startsWith(`Failed to pull image ${JSON.stringify(reference)}`);
}

/** The image that a waiting container's message is about. The kubelet reports a volume's image on the container. */
function imageToBlame(pod: Pod, { spec, status }: PodContainer, events: readonly ClusterEvent[]): NeededImage {
  const own = { reference: spec.image ?? "" };
  const mounted = itemsAt(pod, "spec", "volumes").flatMap((source): NeededImage[] => {
    const [volume, reference] = [textAt(source, "name"), textAt(source, "image", "reference")];
    return reference && spec.volumeMounts?.some(({ name }) => name === volume) ? [{ reference, volume }] : [];
  });
  const images = [own, ...mounted];
  // A runtime adds the registry and the tag where they were left out.
  const words = (status.state?.waiting?.message ?? "").split(/[\s"]+/).map((word) => `/${word.replace(/:$/, "")}`);
  const isNamed = ({ reference }: NeededImage): boolean =>
    words.some((word) => word.endsWith(`/${reference}`) || word.endsWith(`/${reference}:latest`));
  const lastFailed = events.flatMap((event) => images.filter((image) => failedPullOf(image, event))).at(-1);
  return images.find(isNamed) ?? lastFailed ?? own;
}

function classified(subject: string, error: string): Trouble {
  const rule: Omit<PullRule, "pattern"> = PULL_RULES.find(({ pattern }) => pattern.test(error)) ?? UNREACHABLE;
  const { severity, code, summary, lead = "cannot be pulled", hint } = rule;
  return { severity, cause: { code, message: `${subject} ${summary ?? `${lead}: ${error}`}`, hint } };
}

/** Why a container waits for an image, if it does. */
export function imageTrouble(pod: Pod, container: PodContainer, events: readonly ClusterEvent[]): Trouble | undefined {
  const { reason = "", message = "" } = container.status.state?.waiting ?? {};
  if (!/Image|^RegistryUnavailable$|^SignatureValidationFailed$/.test(reason)) return undefined;
  const image = imageToBlame(pod, container, events);
  const name = `${JSON.stringify(image.reference)}${image.volume ? ` of volume ${image.volume}` : ""}`;
  const doomed = (cause: Cause): Trouble => ({ severity: "doomed", cause });
  switch (reason) {
    case "InvalidImageName":
      return doomed({
        code: "invalid-image",
        message: `invalid image name ${name}`,
        hint: "Look for an empty tag, capital letters or a variable that was not filled in.",
      });
    case "ErrImageNeverPull":
      return doomed({
        code: "image-never-pull",
        message: `image ${name} is not on the node, and imagePullPolicy is Never`,
        hint: "Load the image onto the nodes, or change the pull policy.",
      });
    case "SignatureValidationFailed":
      return classified(`image ${name}`, message.includes(reason) ? message : `${reason}: ${message}`);
    case "ImageInspectError": {
      // Only the name can be at fault here. The registry has not been asked yet, so any other error is the node's.
      const trouble = classified(`image ${name}`, message);
      if (trouble.cause.code === "invalid-image") return trouble;
      const hint = "The node will try again. If it lasts, check the node's container runtime.";
      const cause: Cause = { code: "image-pull-failing", message: `image ${name} cannot be read: ${message}`, hint };
      return { severity: "slow", cause };
    }
    case "ImagePullBackOff":
    case "RegistryUnavailable":
      // The status drops the error while the kubelet backs off, but its event keeps it.
      return classified(`image ${name}`, events.findLast((event) => failedPullOf(image, event))?.message ?? message);
    default:
      return classified(`image ${name}`, message);
  }
}
