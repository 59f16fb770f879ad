import type { Cluster } from "../kube/types.ts";
import type { Manifest, ObjectId } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Entry, RenderedChart } from "../model/record.ts";
import type { Redactor } from "../model/redact.ts";
import type { ChartVersion } from "../model/result.ts";
import type { EncryptedValue } from "../model/secret-values.ts";

/** A Helm chart, and the values to render it with. */
export type ChartSource = {
  /** A folder, an archive, `oci://…` or `REPO/NAME`. */
  chart: string;
  /** The release name that the chart sees. Defaults to the release's own. */
  name?: string;
  /** The version of a chart from a repository or a registry, or a range of versions. */
  version?: string;
  /** Files of values, which may be encrypted with SOPS. The last wins. */
  values?: readonly string[];
  /** Values, nested as in a file. They win over the files. */
  set?: Record<string, unknown>;
  /** Each as the text after Helm's `--set`, such as `image.tag=1.4,replicas=2`. They win over `set`. */
  assignments?: readonly string[];
  /** The same for `--set-string`. They win over all others. */
  stringAssignments?: readonly string[];
};

/** Annotations of ours to set on the objects that fit every key of `match`. */
export type Override = {
  match: Partial<ObjectId>;
  annotations: Readonly<Record<string, string>>;
  /** Where it was written, as `file:line`. */
  source?: string;
};

export type InputOptions = {
  /** Files, folders, and `-` for `stdin`. */
  files?: readonly string[];
  /** Read the folders inside folders too: in all of `files`, or in those that are listed here. */
  recursive?: boolean | readonly string[];
  /** Manifests written in code. They are never changed. */
  objects?: readonly object[];
  /** What `-` reads. */
  stdin?: AsyncIterable<Uint8Array | string>;
  /** The image for each container of a given name, init containers included. */
  images?: Readonly<Record<string, string>>;
  /** Folders to build with `kustomize` or `kubectl`. */
  kustomize?: readonly string[];
  /** Charts to render with `helm`. */
  charts?: readonly ChartSource[];
  /** They win over the manifests' own annotations, and a later one over an earlier. */
  overrides?: readonly Override[];
  /** The file that these options were read from. It is no manifest, even in a folder of them. */
  configFile?: string;
  /** Other files that are no manifests, even in a folder of them. */
  ignoredFiles?: readonly string[];
  /** Values for the parameters of OpenShift Templates. They win over `parameterFiles`. */
  parameters?: Readonly<Record<string, string>>;
  /** Files of `NAME=VALUE` lines. The last wins. */
  parameterFiles?: readonly string[];
  /** Allows values for parameters that no Template declares. */
  ignoreUnknownParameters?: boolean;
  /** Variables for ERB templates. Each is `@file`, a JSON object, or `key=value,key=value`. */
  bindings?: readonly string[];
  /** `current_sha` in ERB templates. */
  currentSha?: string;
  /** The first folder in which ERB templates look for partials. */
  partialsDir?: string;
};

/** What a chart has done under one release name, with us or with Helm. */
export type ChartHistory = {
  /** Whether any version of it is deployed. */
  hasRun: boolean;
  /** How it was rendered for the manifests that are in place. */
  current?: RenderedChart;
  /** The highest `.Release.Revision` that it has seen, or 0. */
  lastRevision: number;
};

/** The release in a cluster that charts are rendered for. */
export type ChartTarget = {
  cluster: Pick<Cluster, "discover" | "getPath">;
  /** Take over the CRDs of `crds/` that are in the cluster already. */
  adopt?: boolean;
  historyOf: (chart: ChartVersion) => Promise<ChartHistory>;
  entryOf: (id: ObjectId) => Promise<Entry | undefined>;
  redactor: Pick<Redactor, "learn">;
  note: (message: string) => void;
};

/** What loads have read, by what they asked for. */
export type Snapshot = Map<string, Promise<unknown>>;

export type LoadContext = {
  /** The release name that charts see by default. */
  releaseName?: string;
  /** Without it, charts are rendered as for an install on Helm's default cluster. */
  target?: ChartTarget;
  /** Keeps what is read for later loads. A pipe can be read only once, and a checkout may change. */
  snapshot?: Snapshot;
  /** The snapshot also keeps charts, as archives. */
  keepsCharts?: boolean;
  /** This load is to show what templates make up at random, so it has a rendering of its own. */
  isSecond?: boolean;
  /** The namespace for objects that have none. Charts see it, and it helps to spot one object given twice. */
  namespace?: string;
  signal?: AbortSignal;
  /** Reads unquoted values as Ruby does, and leaves repeated objects and `env` names in. */
  asKrane?: boolean;
  /** The Template parameters that earlier deploys generated. Called only when one is needed. */
  generated?: () => Promise<Record<string, string>>;
  /** The base64 `data` of the Secret ejson-keys, if it exists. Without this function secrets.ejson is left out. */
  ejsonKeys?: () => Promise<Record<string, string> | undefined>;
};

/** A file that was read. An empty one has nothing but blank lines and comments. */
export type ReadFile = { path: string; isEmpty: boolean };

export type Loaded = {
  files: ReadFile[];
  /** The manifests that have no problem of their own. */
  manifests: Manifest[];
  warnings: Problem[];
  problems: Problem[];
  /** The generated Template parameters that are in use. They are as secret as a Secret's values. */
  generated: Record<string, string>;
  charts: RenderedChart[];
  encrypted: EncryptedValue[];
};
