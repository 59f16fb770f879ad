import type { KubeObject } from "../model/object.ts";
import { conditionOf, failed, holds } from "./conditions.ts";
import type { Health } from "./types.ts";

export function definitionHealth(crd: KubeObject): Health {
  const names = conditionOf(crd, "NamesAccepted");
  if (names?.status === "False") {
    return failed({
      code: "resource-failed",
      message: `its names are not accepted: ${names.message}`,
      hint: "Another CRD of the group uses one of them.",
    });
  }
  return holds(crd, "Established")
    ? { state: "ready", detail: "established" }
    : { state: "waiting", detail: "waiting to be established" };
}

export function apiServiceHealth(apiService: KubeObject): Health {
  const available = conditionOf(apiService, "Available");
  if (available?.status === "True") return { state: "ready", detail: "available" };
  return { state: "waiting", detail: available?.message || "waiting to be available" };
}
