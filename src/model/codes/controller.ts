/** The codes of rolling-update and controller. */
export const CONTROLLER_CODES = {
  "ignored-flag": "A flag of kubectl's rolling-update has no meaning for a Deployment.",
  "label-kept": "The new template changes a label that the selector needs, so the label keeps its value.",
  "may-drop-requests": "A Service may fail requests during or after the update, for the reason given.",
  "template-unchanged": "The pod template is already as asked, so no pod is replaced.",
  "not-taken-over": "A ReplicationController, or its autoscaler, cannot be moved to a Deployment, or not yet.",
} as const;
