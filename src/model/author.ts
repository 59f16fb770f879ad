/** Who is running a command, and why. `user` is the cluster account, and `actor` started the CI run. */
export type Author = { user: string; actor?: string; message?: string; commit?: string; pipeline?: string };

/** A cluster account and the CI actor behind it, as in `deployer (ana)`. */
export function whoText({ user, actor }: Partial<Author>): string {
  return user && actor ? `${user} (${actor})` : user || actor || "";
}

/** All that is known of where a command comes from, as in `deployer (ana), commit 0123abcd, https://…`. */
export function authorText(author: Partial<Author>): string {
  const { commit, pipeline } = author;
  return [whoText(author), commit && `commit ${commit.slice(0, 8)}`, pipeline].filter(Boolean).join(", ");
}
