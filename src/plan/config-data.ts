// What a ConfigMap or Secret will hold after a deploy. That is more than its manifest when others have added keys.
import type { KubeObject } from "../model/object.ts";
import { at, fieldsAt, memoised, withValue } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import { pathOf, setOf } from "./field-set.ts";
import { isOurApply } from "./managers.ts";
import { withoutFilledPlaceholders } from "./placeholders.ts";
import { takeoverFor } from "./takeover.ts";

const contentOf = memoised((config: KubeObject) =>
  digestOf([fieldsAt(config, "data"), fieldsAt(config, "binaryData")]),
);

export function configContentOf(config: KubeObject | undefined): string {
  return config ? contentOf(config) : "absent";
}

/** The manifest, with the live keys that applying it would leave in place. */
export function withKeptKeys(manifest: KubeObject, live: KubeObject | undefined): KubeObject {
  if (!live) return manifest;
  const body = withoutFilledPlaceholders(manifest, live);
  // Another deploy tool's keys count as going, since the deploy is refused unless it may remove them.
  const owners = takeoverFor(live, body, false, { fromAppliers: true })?.managedFields ?? live.metadata.managedFields;
  return ["data", "binaryData"].reduce((config, field) => {
    const kept = Object.entries(fieldsAt(live, field)).filter(([key]) => {
      const managers = owners?.filter((entry) => at(setOf(entry), ...pathOf(field, key))) ?? [];
      return at(body, field, key) === undefined && (managers.length === 0 || !managers.every(isOurApply));
    });
    return kept.length > 0
      ? withValue(config, [field], { ...fieldsAt(body, field), ...Object.fromEntries(kept) })
      : config;
  }, body);
}

/** Whether applying the manifest would change what pods read from the live object. */
export function changesContent(manifest: KubeObject, live: KubeObject): boolean {
  return configContentOf(withKeptKeys(manifest, live)) !== configContentOf(live);
}
