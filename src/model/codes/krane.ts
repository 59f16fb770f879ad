/** The codes of krane and run. */
export const KRANE_CODES = {
  "protected-namespace": "A krane deploy goes to a protected namespace. It is refused when it would prune.",
  "wrong-scope": "An object is outside what the krane command deploys: its namespace, or the cluster's own objects.",
  "selector-mismatch": "An object lacks the labels of krane's --selector, or a filter matches no object.",
  "prunable-keys": "The Secret ejson-keys was made by kubectl apply, so krane itself would prune it.",
  "pod-exists": "A bare Pod of a krane deploy is already in the cluster.",
  "not-locked": "A krane deploy goes on without its lock, which the account may not take.",
  "template-not-found": "There is no PodTemplate, Deployment or CronJob of that name to run a pod from.",
  "log-incomplete": "The log of a one-off pod could not be read to its end.",
} as const;
