// How one command differs from another. Everything else is the pipeline's.

import type { Session } from "../kube/runtime.ts";
import type { Emit } from "../model/events.ts";
import type { Judging } from "../model/judging.ts";
import type { Problem } from "../model/problem.ts";
import type { RollbackResult } from "../model/result.ts";
import type { RenderedChart } from "../model/record.ts";
import type { EncryptedValue } from "../model/secret-values.ts";
import type { Part } from "../plan/order.ts";
import type { KeepRule } from "../plan/removals.ts";
import type { OrderRule } from "../plan/slots.ts";
import type { Changes, Findings, Strategy } from "../plan/strategy.ts";
import type { ApplyPolicy, Change, Desired, InputManifest, LiveState, Plan } from "../plan/types.ts";
import type { Ledger } from "../release/ledger.ts";
import type { GivenFiles } from "../sources/given-files.ts";
import type { WaitOptions } from "../watch/watcher.ts";
import type { Outsiders } from "./checks/outsiders.ts";

/** The manifests that a command wants in the cluster, and what is already known of them. */
export type Input = {
  manifests: readonly InputManifest[];
  /** Found while loading. They are refused together with those that the pipeline finds. */
  problems?: readonly Problem[];
  /** The files that it was read from. Absent when it comes from a record. */
  given?: GivenFiles;
  /** The charts that it was rendered from, and the values in it that SOPS had encrypted. */
  charts?: RenderedChart[];
  encrypted?: EncryptedValue[];
  /** The values of Templates' generated parameters. */
  generated?: Record<string, string>;
  /** The health rules and checks that judge it. For a rollback, those of the revision that it returns to. */
  judging?: Judging;
  /** Their annotations have been checked before, perhaps by an earlier release, and are not checked again. */
  isChecked?: boolean;
  /** The manifests with their place in the cluster, from a caller that has begun to work that out. */
  resolved?: Promise<DesiredState>;
  /** The release's own namespace is still to be created, or was created a moment ago. */
  namespaceIs?: "coming" | "new";
  /** Refuses any plan but the one that was approved for these manifests, and gives the plan to run. */
  approve?: (plan: Plan, state: LiveState) => Promise<Plan>;
};

/** The objects that should be in the cluster, and what is wrong with the manifests so far. */
export type DesiredState = { desired: Desired[]; problems: Problem[] };

export type Transformed = { desired: Desired[]; problems?: Problem[] };

/** Rewrites manifests before they are planned. One that changes their names must do so before the cluster is read. */
export type Transform = {
  name: string;
  beforeRead?: (desired: Desired[], ledger: Ledger, session: Session) => Promise<Transformed>;
  /** Work for `afterRead` that needs no live state. It is done while the server answers. */
  whileReading?: (desired: readonly Desired[]) => void;
  afterRead?: (desired: Desired[], state: LiveState, session: Session) => Transformed | Promise<Transformed>;
};

/** Revises the changes and removals before they are checked, with what it reads from the cluster. */
export type Reviser = (
  session: Session,
  planned: Changes,
  state: LiveState,
  policy: ApplyPolicy,
) => Promise<Changes & { problems?: Problem[] }>;

export type CheckResult = Partial<Findings> & {
  /** Problems that take the place of what the dry run says of the same object, since that follows from them. */
  causes?: Problem[];
  /** Reasons to think that the input is not what was meant. They are refused unless `--yes` is given. */
  doubts?: Problem[];
  /** Adds what the check has learnt to a change. */
  annotate?: (change: Change) => Change;
};

/** Looks for a reason not to go on. Checks run beside the dry runs, and write nothing. */
export type Check = (
  session: Session,
  planned: Changes,
  context: { state: LiveState; policy: ApplyPolicy; outsiders: Outsiders; input: Input; ledger: Ledger },
) => CheckResult | Promise<CheckResult>;

export type OnFailure = "rollback" | "pause" | "keep";

/** What follows a run that did not succeed. */
export type Recovery = {
  onFailure: OnFailure;
  onInterrupt: "pause" | "keep";
  /** What messages call a component, where a run has several. */
  describe?: (component: string) => string;
};

export const NO_RECOVERY: Recovery = { onFailure: "keep", onInterrupt: "keep" };

export type Profile = {
  ledger: Ledger;
  policy: ApplyPolicy;
  waits: WaitOptions;
  transforms: readonly Transform[];
  keep?: KeepRule;
  revisers: readonly Reviser[];
  strategies: readonly Strategy[];
  checks: readonly Check[];
  order: readonly OrderRule[];
  /** Divides the work into components, and leaves out what is not due. The default is one component, with no name. */
  split?: (planned: Changes, state: LiveState) => Part[];
  /** Where one component's events go. The default is the session's sink. */
  emitFor?: (component: string) => Emit;
  recovery: Recovery;
  /** Told when a component has been rolled back, while others may still be running. */
  onRollback?: (component: string, rollback: RollbackResult) => void;
  /** The strategies and the order of an automatic rollback, where they are not the deploy's own. */
  undoWith?: Partial<Pick<Profile, "strategies" | "order" | "revisers">>;
};
