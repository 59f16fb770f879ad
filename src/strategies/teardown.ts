import { deletionWaves } from "../plan/deletion-order.ts";
import type { Strategy } from "../plan/strategy.ts";
import { keysOf } from "../plan/types.ts";

/** Deletes every removal in waves, each gone before the next begins, and all within `deadline` milliseconds. */
export function teardown(deadline: number): Strategy {
  return {
    work: ({ removals }) => ({
      afterTasks: deletionWaves(removals.filter(({ keep }) => !keep)).map((wave) => ({
        type: "delete",
        keys: keysOf(wave),
        deadline,
      })),
    }),
  };
}
