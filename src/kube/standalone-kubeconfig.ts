import { resolveContext } from "./resolve-context.ts";
import type { ConnectionOptions } from "./types.ts";

/**
 * A kubeconfig whose one context has the server and the identity that the options select, for a program such as `helm`.
 * It may hold credentials, so it belongs in a file that only its owner can read, and never on a command line.
 */
export async function standaloneKubeconfig(options: ConnectionOptions): Promise<string> {
  const { cluster, user, namespace, server } = await resolveContext(options);
  const { exec, "auth-provider": provider, ...written } = user;
  const name = "tiderun";
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster: { ...cluster, server: server.href.replace(/\/+$/, "") } }],
    users: [
      {
        name,
        user: {
          ...written,
          token: user.token || (provider?.config["id-token"] ?? ""),
          ...(exec && { exec: { ...exec, interactiveMode: exec.interactiveMode || "IfAvailable" } }),
        },
      },
    ],
  };
  return JSON.stringify(config);
}
