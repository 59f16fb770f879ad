import { hostname } from "node:os";
import type { Session } from "../kube/runtime.ts";
import type { Author } from "../model/author.ts";

export type { Author };

/** On GitHub Actions or GitLab CI: who started the run, from which commit, and the run's URL. */
export function ciRunOf(env: NodeJS.ProcessEnv): Pick<Author, "actor" | "commit" | "pipeline"> {
  const { GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID } = env;
  const onGitHub =
    GITHUB_SERVER_URL &&
    GITHUB_REPOSITORY &&
    GITHUB_RUN_ID &&
    `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}`;
  return {
    // When a run is repeated, GITHUB_ACTOR is still whoever started the first.
    actor: env.GITHUB_TRIGGERING_ACTOR || env.GITHUB_ACTOR || env.GITLAB_USER_LOGIN || undefined,
    commit: env.GITHUB_SHA || env.CI_COMMIT_SHA || undefined,
    pipeline: onGitHub || env.CI_PIPELINE_URL || undefined,
  };
}

/** The login and the machine that a command is run from. They tell apart people who share a cluster account. */
export function loginOf(env: NodeJS.ProcessEnv): string {
  return `${env.USER ?? env.USERNAME ?? ""}@${hostname()}`;
}

export async function authorOf(session: Session, message: string | undefined): Promise<Author> {
  return { user: await session.cluster.whoAmI(session), message, ...ciRunOf(process.env) };
}
