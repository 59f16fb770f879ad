import { CONTROLLER_CODES } from "./codes/controller.ts";
import { GENERATOR_CODES } from "./codes/generators.ts";
import { KRANE_CODES } from "./codes/krane.ts";
import { STATUS_CODES } from "./codes/status.ts";

/** Every code that a problem or a warning can have, with its meaning. Codes are stable. */
export const PROBLEM_CODES = {
  // Usage and input
  usage: "A flag, an argument or an option is wrong.",
  "unreadable-input": "A file or folder is missing, cannot be read, or is not UTF-8 or UTF-16 text.",
  "syntax-error": "A file is not valid YAML or JSON.",
  "limit-exceeded": "The input is past one of the stated limits.",
  "no-objects": "The input holds no objects.",
  "invalid-manifest": "A document is not a Kubernetes object, or the server's dry run rejected it.",
  "duplicate-object": "Two manifests describe the same object.",
  "repeated-key": "A mapping repeats a key. The last value is used.",
  "ignored-tag": "A value has a YAML tag that means nothing to Kubernetes. The tag is dropped.",
  "ignored-input": "A file, or a part of one, is left out, for the reason given.",
  "missing-program": "The input needs ruby, kustomize or kubectl, which is not on PATH.",
  "template-error": "An ERB template or a kustomization could not be rendered.",
  "invalid-binding": "A binding for ERB templates cannot be read.",
  "invalid-parameter": "A parameter of an OpenShift Template is missing, unknown or badly declared.",
  "invalid-ejson": "secrets.ejson is malformed, holds plain text, or cannot be decrypted.",
  "repeated-env": "A container repeats an environment variable. The last value is used.",
  "old-api-version": "A workload under a removed API version was upgraded to apps/v1.",
  "unknown-container": "An image was given for a container that does not exist.",
  "invalid-annotation": "An annotation has an unknown key or a bad value.",
  "ignored-annotation": "An annotation has no effect.",

  // Reaching the cluster
  kubeconfig: "The kubeconfig is missing or wrong, or lacks the context.",
  credentials: "Credentials could not be obtained, or the server did not accept them.",
  unreachable: "The API server could not be reached, or contact with it was lost.",
  forbidden: "The account lacks a permission.",
  "server-warning": "The API server sent a warning.",
  "server-error": "The API server answered a request with an error.",

  // Checks before any write
  "unknown-kind": "The cluster does not serve this kind, or not at this version.",
  "namespace-missing": "The namespace does not exist.",
  "other-namespace": "Objects name a namespace of their own, and go there rather than to the one given with -n.",
  "field-conflict": "Another server-side applier owns a field that the manifest would change.",
  "manual-edit": "A change that was made outside tiderun is being overwritten.",
  "immutable-field": "The manifest changes a field that cannot be changed in place.",
  "predecessor-clash": "A new object needs a port, an address or a host that the object it succeeds still holds.",
  "overlapping-selectors": "Two workloads would claim each other's pods.",
  "owned-elsewhere": "The object belongs to another release.",
  "helm-release": "The object was taken over from Helm, which would still delete it on uninstall.",
  "needs-confirmation": "The command would remove a lot, and needs --yes.",

  // The verdict
  "apply-failed": "The server rejected a write after the checks had passed.",
  "invalid-image": "An image name cannot be parsed.",
  "image-not-found": "The registry says that the image does not exist, or not for this platform.",
  "image-never-pull": "The image is not on the node, and the pull policy forbids pulling it.",
  "image-pull-denied": "The registry denied access to the image.",
  "image-pull-failing": "The image cannot be pulled for now, as when the registry is unreachable.",
  "runs-as-root": "The container would violate runAsNonRoot.",
  "crash-loop": "A container ended more often than --max-restarts allows.",
  "container-restarted": "A container ended and was restarted, within what --max-restarts allows.",
  "container-not-created": "The node cannot create a container or its sandbox.",
  "missing-reference": "A Secret, ConfigMap, key, account or claim that is needed does not exist.",
  "pod-rejected": "The cluster refuses to create the pods, as for a quota or a policy.",
  unschedulable: "No node can take a pod.",
  "probe-failing": "A readiness or startup probe does not pass.",
  "mount-failing": "A volume cannot be attached or mounted.",
  "task-failed": "A Job, or a Pod that runs to completion, failed.",
  "selects-nothing": "A Service's selector matches no pod and no workload's template.",
  "unknown-target-port": "A Service's targetPort is a name that its pods do not declare.",
  "no-address": "A LoadBalancer Service was given no address.",
  "claim-unbound": "A claim has no volume, or lost it.",
  "autoscaler-inactive": "An autoscaler cannot scale its target.",
  "resource-failed": "An object's own status reports a failure.",
  "not-rolled-out": "A workload is paused, waits for its pods to be deleted, or matches no node.",
  deleted: "The object was deleted while it was being watched.",
  superseded: "Someone else changed the pod template during the rollout.",
  "progress-deadline": "The object made no progress for its progress deadline, or for 10 minutes.",
  timeout: "The object's timeout annotation or --timeout passed with no verdict.",
  "already-unhealthy": "An object that this command did not change is unhealthy.",
  interrupted: "The command was stopped by a signal.",
  "internal-error": "tiderun itself went wrong, so the state of the cluster is not known.",

  // Commands on one workload
  "workload-not-found": "A target names or selects no Deployment, StatefulSet or DaemonSet.",

  // Releases
  "early-traffic": "A blue-green version would get traffic, or its config would reach the old one, before the switch.",
  "switch-failed": "A blue-green version could not take the traffic, or stopped serving after it had.",
  "not-held": "There is no held deploy to promote or abort.",
  "unrecorded-addon": "An older version of an add-on is running, and tiderun did not deploy it.",
  "addon-version": "A versioned add-on's selector lacked its version, which was added.",
  "backing-off": "An add-on that keeps failing is left alone for a while.",
  "workload-paused": "The workload is paused, so it cannot be restarted or retried.",
  "not-failed": "A retry was asked for, and the rollout has not failed.",
  "failed-revision": "A revision is known to have failed, so an undo skipped it, or used it only because it was named.",
  "release-managed": "The workload belongs to a release, whose next deploy will override this change.",
  "release-not-found": "There is no such release in the namespace.",
  "revision-not-found": "There is no such revision, or none to go back to.",
  "record-damaged": "A stored record cannot be read.",
  "record-too-new": "A stored record was written in a newer format.",
  "lock-held": "Another command held the release's lock for the whole wait.",
  "lock-lost": "Another command took the release's lock.",
  "not-rolled-back": "A failure was left in place, for the reason given.",
  "already-restored": "The revision to go back to was already in place.",
  "not-pruned": "An object that left the manifests could not be deleted.",
  "deletion-stuck": "An object is still there after its deletion, usually because of a finalizer.",

  ...CONTROLLER_CODES,
  ...GENERATOR_CODES,
  ...KRANE_CODES,
  ...STATUS_CODES,
} as const;

export type ProblemCode = keyof typeof PROBLEM_CODES;
