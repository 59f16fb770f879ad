/** An image's name as container runtimes read it. `reference` is the digest if there is one, and else the tag. */
export type ImageName = { registry: string; repository: string; reference: string };

export const DOCKER_HUB = "docker.io";
export const IMAGE_FORMS = "[REGISTRY/]NAME[:TAG][@DIGEST], with the name in lower case and no https://";
export const DIGEST = /^(sha256:[\da-f]{64}|sha512:[\da-f]{128})$/;

const LONGEST = 600;
const REGISTRY = /^([a-z\d]([a-z\d.-]*[a-z\d])?|\[[\da-f:]+\])(:\d{1,5})?$/i;
const COMPONENT = /^[a-z\d]+(([._]|__|-+)[a-z\d]+)*$/;

export function parseImage(text: string): ImageName | undefined {
  if (text.length > LONGEST) return undefined;
  const [, name = "", tag = "latest", digest] = /^([^@]+?)(?::(\w[\w.-]{0,127}))?(?:@(.+))?$/.exec(text) ?? [];
  const [first = "", ...rest] = name.split("/");
  const namesRegistry = rest.length > 0 && (/[.:A-Z]/.test(first) || first === "localhost");
  const host = namesRegistry ? first.toLowerCase() : DOCKER_HUB;
  const path = namesRegistry ? rest : [first, ...rest];
  const isValid =
    REGISTRY.test(host) &&
    URL.canParse(`https://${host}`) &&
    path.every((component) => COMPONENT.test(component)) &&
    (digest === undefined || DIGEST.test(digest));
  if (!isValid) return undefined;
  const registry = host === "index.docker.io" ? DOCKER_HUB : host;
  const repository = [...(registry === DOCKER_HUB && path.length === 1 ? ["library"] : []), ...path].join("/");
  return { registry, repository, reference: digest ?? tag };
}

/** An image's registry and repository, which all of its tags share. Undefined if the name is not valid. */
export function repositoryOf(image: string | undefined): string | undefined {
  const name = parseImage(image ?? "");
  return name && `${name.registry}/${name.repository}`;
}
