import { basename } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** The files with a test that takes half a minute or more. Started late, one would be left running alone. */
const LONGEST = [
  "package",
  "faults-contact",
  "canary-traffic",
  "environments",
  "blue-green",
  "release-interruption",
  "crash",
  "controller",
  "faults",
  "kube-faults",
  "rolling-update",
  "shard",
  "tutorial",
  "new",
];

/** Starts the longest files first. The unit tests, which never wait, come last, and fill the time that others do. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ project, moduleId }: TestSpecification): number => {
      if (project.name === "unit") return LONGEST.length + 1;
      const index = LONGEST.indexOf(basename(moduleId, ".test.ts"));
      return index < 0 ? LONGEST.length : index;
    };
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

// A new process for each file would load the source, and compile the output schema, again.
const isolate = false;

export default defineConfig({
  test: {
    // Three files of four tests each keep two cores busy while some tests wait. More only make each test slower.
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: [
      {
        test: {
          name: "unit",
          include: ["src/**/*.test.ts", "test/*.test.ts"],
          setupFiles: "test/support/reset.ts",
          isolate,
          testTimeout: 60_000,
        },
      },
      {
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          globalSetup: "test/support/global-setup.ts",
          setupFiles: "test/support/environment.ts",
          isolate,
          maxConcurrency: 4,
          testTimeout: 300_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
