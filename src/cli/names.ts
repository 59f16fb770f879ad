import { groupKindOf, type ObjectId } from "../model/object.ts";
import type { Data } from "./task.ts";

/** What `-o name` prints: a line for each object, such as `deployment.apps/web`, as kubectl spells it. */
export function namesOf(ids: readonly ObjectId[]): Data {
  return { lines: ids.map((id) => `${groupKindOf(id).toLowerCase()}/${id.name}`) };
}
