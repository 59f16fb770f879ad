import { expect, test } from "vitest";
import { parseCanarySteps } from "./canary.ts";

test.each([
  ["5%:2m, hold, 50%:90s", [{ share: 5, for: 120_000 }, "hold", { share: 50, for: 90_000 }]],
  [
    " 0.25 % : 1h,\n100%:1s\n",
    [
      { share: 0.25, for: 3_600_000 },
      { share: 100, for: 1000 },
    ],
  ],
  ["hold", ["hold"]],
])("%j is read", (text, steps) => {
  expect(parseCanarySteps(text)).toEqual({ steps });
});

test.each([
  ["", '"" is not a step'],
  ["10%", '"10%" is not a step'],
  ["10:2m", '"10:2m" is not a step'],
  ["10%:soon", '"10%:soon" is not a step'],
  ["10%:2m,", '"" is not a step'],
  ["0%:2m", "not above 0%"],
  ["101%:2m", "at most 100%"],
  ["10%:0s", "from 1s to 24h"],
  ["50%:1m, hold, 10%:1m", "falls from 50% to 10%"],
])("%j is refused: %s", (text, mistake) => {
  expect(parseCanarySteps(text)).toEqual({ mistake: expect.stringContaining(mistake) });
});
