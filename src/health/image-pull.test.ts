import { expect, test } from "vitest";
import { contextOf, pod, waiting } from "../../test/support/recorded.ts";
import { healthOf } from "./assess.ts";

const judge = (subject: any, ...events: string[]) =>
  healthOf(subject, contextOf(subject, {}, { eventsOf: () => events.map((message) => ({ message })) }));
/** `stalled` is waiting that fails after the grace period. */
const verdictOf = ({ state, stalled, cause }: any) => `${stalled ? "stalled" : state} ${cause?.code}`;

const UNPACK = 'rpc error: code = NotFound desc = failed to pull and unpack image "docker.io/library/busybox:1.36"';
const viaMirror = (mirror: string, registry: string) =>
  `initializing source docker://quay.io/web:9: (Mirrors also failed: [mirror.test/web:9: ${mirror}]): quay.io/web:9: ${registry}`;
const TIMEOUT = 'pinging container registry: Get "https://registry.test/v2/": dial tcp 192.0.2.1:443: i/o timeout';
const AMBIGUOUS = "short name mode is enforcing, but image name busybox:1.36 returns ambiguous list";
const RETRIED = "waiting image-pull-failing";
const NOT_FOUND = "failed image-not-found";

// prettier-ignore
test.each([
  [`${UNPACK}: parent snapshot sha256:0b16 does not exist: not found`, RETRIED, /unpacked on the node/],
  [`${UNPACK}: failed to extract layer: content digest sha256:51f5: not found`, RETRIED, /unpacked on the node/],
  [`${UNPACK}: lease "1234-abcd": not found`, RETRIED, /unpacked on the node/],
  [`${UNPACK}: failed commit on ref "layer": lease does not exist: not found`, RETRIED, /unpacked on the node/],
  ['failed to resolve reference "quay.io/snapshot:9": quay.io/snapshot:9: not found', NOT_FOUND, /in its registry/],
  ['failed to resolve reference "quay.io/timeout:503": quay.io/timeout:503: not found', NOT_FOUND, /in its registry/],
  [viaMirror("manifest unknown", TIMEOUT), RETRIED, /i\/o timeout/],
  [viaMirror("unauthorized: access denied", TIMEOUT), RETRIED, /i\/o timeout/],
  [viaMirror(TIMEOUT, "manifest unknown"), RETRIED, /i\/o timeout/],
  [viaMirror("manifest unknown", "received unexpected HTTP status: 502 Bad Gateway"), RETRIED, /502/],
  [viaMirror("manifest unknown", "manifest unknown"), NOT_FOUND, /in its registry/],
  [viaMirror("manifest unknown", "toomanyrequests: Rate exceeded"), RETRIED, /limits the rate/],
  ["429 Too Many Requests - Server message: toomanyrequests: You have reached your pull rate limit", RETRIED, /limits the rate/],
  ['no image found in manifest list for architecture "arm64", variant "v8", OS "linux"', NOT_FOUND, /platform/],
  ['no image found in image index for architecture amd64, variant "", OS linux', NOT_FOUND, /platform/],
  ["reading manifest 9 in quay.io/web: unknown: Tag 9 was deleted or has expired. To pull, revive via time machine", NOT_FOUND, /expired/],
  [AMBIGUOUS, "failed invalid-image", /names no registry/],
  ["SignatureValidationFailed: Source image rejected: A signature was required", "failed image-rejected", /signature was required/],
  [`Source image rejected: reading signatures: ${TIMEOUT}`, RETRIED, /i\/o timeout/],
])("a pull that ends in %s", (error, verdict, message) => {
  const first = judge(pod(waiting("ErrImagePull", error)));
  const later = judge(pod(waiting("ImagePullBackOff", "Back-off pulling image")), `Failed to pull image "busybox:1.36": ${error}`);
  for (const health of [first, later]) expect([verdictOf(health), health.detail]).toEqual([verdict, expect.stringMatching(message)]);
});

test.each([
  ["ImageInspectError", `Failed to inspect image "": rpc error: desc = ${AMBIGUOUS}`, "failed invalid-image"],
  ["ImageInspectError", 'short-name "busybox:1.36" did not resolve to an alias', "failed invalid-image"],
  ["ImageInspectError", "rpc error: code = NotFound desc = layer not known", RETRIED],
  ["SignatureValidationFailed", "image pull failed because the signature is not valid", "failed image-rejected"],
])("%s: %s", (reason, message, verdict) => {
  expect(verdictOf(judge(pod(waiting(reason, message))))).toBe(verdict);
});

const MODELS = '"busybox:1.36-models" of volume models';

test.each([
  ["ErrImagePull", "docker.io/library/busybox:1.36-models: not found", [], MODELS],
  ["ErrImagePull", "docker.io/library/busybox:1.36: not found", [], '"busybox:1.36" was'],
  ["ErrImagePull", "docker.io/library/fonts:latest: not found", [], '"fonts" of volume fonts'],
  ["ErrImagePull", "manifest unknown", ['Failed to pull image "busybox:1.36-models": manifest unknown'], MODELS],
  [
    "ImagePullBackOff",
    'Back-off pulling image "busybox:1.36-models"',
    ['Failed to pull image "busybox:1.36-models": manifest unknown'],
    MODELS,
  ],
  ["InvalidImageName", 'Failed to apply default image tag "fonts"', [], '"fonts" of volume fonts'],
])("with image volumes, %s: %s names the right image", (reason, message, events, name) => {
  const volumes = [
    { name: "models", image: { reference: "busybox:1.36-models" } },
    { name: "fonts", image: { reference: "fonts" } },
  ];
  const containers = [{ name: "web", image: "busybox:1.36", volumeMounts: volumes }];
  const health = judge(pod(waiting(reason, message), { spec: { containers, volumes } }), ...events);
  expect(health).toMatchObject({ state: "failed", detail: expect.stringContaining(name) });
});
