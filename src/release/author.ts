import type { Session } from "../kube/runtime.ts";
import type { Revision } from "../model/result.ts";

export type Author = Pick<Revision, "user" | "message" | "commit" | "pipeline">;

/** Who is making a revision and, on GitHub Actions or GitLab CI, from which commit and in which run. */
export async function authorOf(session: Session, message: string | undefined): Promise<Author> {
  const { GITHUB_SHA, GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID, CI_COMMIT_SHA, CI_PIPELINE_URL } =
    process.env;
  const onGitHub =
    GITHUB_SERVER_URL &&
    GITHUB_REPOSITORY &&
    GITHUB_RUN_ID &&
    `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}`;
  return {
    user: await session.cluster.whoAmI(session),
    message,
    commit: GITHUB_SHA || CI_COMMIT_SHA || undefined,
    pipeline: onGitHub || CI_PIPELINE_URL || undefined,
  };
}
