import type { Manifest } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import type { Problem } from "../model/problem.ts";
import { textAt } from "../util/data.ts";

const MAX_NAMES = 20;

/** Sets the image of every container with a given name, in place. */
export function setImages(manifests: readonly Manifest[], images: Readonly<Record<string, string>>): Problem[] {
  const wanted = new Map(Object.entries(images));
  if (wanted.size === 0) return [];
  const names = new Set<string>();
  for (const container of manifests.flatMap(({ object }) => containersOf(object))) {
    const name = textAt(container, "name");
    if (name === undefined) continue;
    names.add(name);
    if (wanted.has(name)) container.image = wanted.get(name);
  }
  const listed = [...names].slice(0, MAX_NAMES).join(", ") + (names.size > MAX_NAMES ? ", and more" : "");
  const hint = names.size > 0 ? `The containers are: ${listed}.` : "The manifests have no containers.";
  return [...wanted].flatMap(([name, image]): Problem[] => {
    if (!names.has(name)) return [{ code: "unknown-container", message: `No container is named ${name}`, hint }];
    // An image that ends in `:` or `@` is refused. An unset variable in `--image web=shop:$TAG` leaves one.
    if (/^\S*[^\s:@]$/.test(image)) return [];
    return [{ code: "usage", message: `${JSON.stringify(image)}, given for container ${name}, is not an image` }];
  });
}
