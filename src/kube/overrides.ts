// Lays the connection options over the kubeconfig's entries, by kubectl's rules.
import { resolve } from "node:path";
import type { ClusterEntry, UserEntry } from "./kubeconfig.ts";
import type { ConnectionOptions } from "./types.ts";

export function overriddenCluster(cluster: ClusterEntry, options: ConnectionOptions): ClusterEntry {
  const { server, tlsServerName = "", certificateAuthority, insecureSkipTlsVerify = false } = options;
  return {
    ...cluster,
    // kubectl takes a bare HOST:PORT for plain HTTP, and so sends it no credentials.
    ...(server && { server: server.includes("://") ? server : `http://${server}` }),
    // The kubeconfig's name was meant for the kubeconfig's server.
    ...((server || tlsServerName) && { "tls-server-name": tlsServerName }),
    // Either option replaces all that the kubeconfig says about trust.
    ...((certificateAuthority || insecureSkipTlsVerify) && {
      "certificate-authority": certificateAuthority ? resolve(certificateAuthority) : "",
      "certificate-authority-data": "",
      "insecure-skip-tls-verify": insecureSkipTlsVerify,
    }),
  };
}

export function overriddenUser(user: UserEntry, options: ConnectionOptions): UserEntry {
  const { token, clientCertificate, clientKey, as, asGroups } = options;
  return {
    ...user,
    ...(token && { token, tokenFile: "", username: "", password: "" }),
    ...(clientCertificate && { "client-certificate": resolve(clientCertificate), "client-certificate-data": "" }),
    ...(clientKey && { "client-key": resolve(clientKey), "client-key-data": "" }),
    ...(as && { as }),
    ...(asGroups?.length && { "as-groups": [...asGroups] }),
  };
}
