// The checks that keep one environment's deploy out of another's namespace.

import { foreignAdoptionProblems, misplacedReleaseProblems } from "../../plan/other-namespaces.ts";
import { leftNamespaceProblems } from "../../plan/partial-input.ts";
import type { Check } from "../profile.ts";

export const leftNamespaceCheck: Check = (_session, planned) => ({ doubts: leftNamespaceProblems(planned) });

/** For a deploy that was given its namespace with `-n`. */
export const otherNamespacesCheck: Check = ({ namespace }, { changes }, { state, policy }) => ({
  problems: foreignAdoptionProblems(changes, namespace, state, policy),
  doubts: misplacedReleaseProblems(changes, namespace, state),
});
