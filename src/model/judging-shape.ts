// What makes health rules, checks and a Prometheus address valid, whether they come from tiderun.yaml or from code.
import { mappingShape, type Mistake, mistakeAt, mistakesIn, oneKeyOf, type Shape, textShape } from "../util/shape.ts";
import type { HealthRule, Judging, PrometheusAddress, TrafficCheck } from "./judging.ts";
import { refuseMistakes } from "./problem.ts";

const NAME = "[a-z0-9]([a-z0-9.-]*[a-z0-9])?";

export const KIND_SHAPES = {
  group: {
    type: "string",
    description: 'An API group, with no version. The core group is "".',
    pattern: `^(${NAME})?$`,
    expected: 'an API group with no version, such as example.com, or "" for the core group',
  },
  kind: {
    type: "string",
    description: "A kind, as its manifests spell it.",
    pattern: "^[A-Z][A-Za-z0-9-]*$",
    expected: "a kind as its manifests spell it, such as Deployment",
  },
} satisfies Record<string, Shape>;

const HEALTH_RULE = mappingShape(
  {
    match: mappingShape(KIND_SHAPES, { description: "The kinds that the rule is for.", minProperties: 1 }),
    ready: textShape("CEL that is true when the object is ready. Its top-level fields are the variables."),
    failed: textShape("CEL that is true when the object has failed. It wins over ready."),
    message: textShape("CEL that gives the text to show beside the object."),
  },
  { required: ["match", "ready"] },
);

const HTTP_CHECK = mappingShape(
  {
    path: {
      type: "string",
      description: "The path to ask for.",
      pattern: String.raw`^/\S*$`,
      expected: "a path that starts with / and has no spaces",
    },
    port: {
      type: ["integer", "string"],
      description: "A container's port, by number or name.",
      minimum: 1,
      maximum: 65_535,
      pattern: "^[a-z0-9-]+$",
      expected: "a port's number or name",
    },
    scheme: { type: "string", description: "Whether the port speaks TLS.", enum: ["http", "https"] },
    status: {
      type: "integer",
      description: "The status that passes. By default, any from 200 to 399.",
      minimum: 100,
      maximum: 599,
      expected: "an HTTP status, from 100 to 599",
    },
  },
  { description: "Requests of our own to each new pod. They need no Prometheus." },
);

const CHECK = mappingShape(
  {
    name: textShape("The check's name in the output."),
    target: {
      type: "string",
      description: "The workload of the release that it judges.",
      pattern: `^(${NAME}/)?[A-Z][A-Za-z0-9]*/${NAME}$`,
      expected: "Kind/name or NAMESPACE/Kind/name, such as Deployment/web",
    },
    requests: textShape("PromQL for the counter of all requests."),
    errors: textShape("PromQL for the counter of failed requests."),
    query: textShape("PromQL for one number, which must stay within max and min."),
    max: { type: "number", description: "The most that the query may give." },
    min: { type: "number", description: "The least that the query may give." },
    http: HTTP_CHECK,
  },
  {
    required: ["name", "target"],
    oneOf: oneKeyOf("requests", "query", "http"),
    dependencies: { requests: ["errors"], errors: ["requests"], max: ["query"], min: ["query"] },
  },
);

export const JUDGING_SHAPES = {
  health: { type: "array", description: "Rules that say when the objects of a kind are ready.", items: HEALTH_RULE },
  checks: { type: "array", description: "What a new version's traffic must pass.", items: CHECK },
  prometheus: mappingShape(
    {
      service: {
        type: "string",
        description: "Its Service, which is reached through the API server.",
        pattern: `^${NAME}/${NAME}:[a-z0-9-]+$`,
        expected: "NAMESPACE/NAME:PORT, such as monitoring/prometheus:9090",
      },
      url: {
        type: "string",
        description: "Its address from where the command runs. A token goes in TIDERUN_PROMETHEUS_TOKEN.",
        pattern: String.raw`^https?://\S+$`,
        expected: "a URL that starts with http:// or https://",
      },
    },
    { description: "Where the queries of checks go.", oneOf: oneKeyOf("service", "url") },
  ),
} satisfies Record<keyof Judging, Shape>;

function ruleMistakes(rules: readonly HealthRule[]): Mistake[] {
  return rules.flatMap(({ match: { group, kind } }, index) => {
    const first = rules.findIndex(({ match }) => match.group === group && match.kind === kind);
    return first < index ? [mistakeAt(["health", index, "match"], `repeats that of health[${first}]`)] : [];
  });
}

function checkMistakes(checks: readonly TrafficCheck[], prometheus: PrometheusAddress | undefined): Mistake[] {
  return checks.flatMap((check, index) => {
    const path = ["checks", index];
    const mistakes: Mistake[] = [];
    const first = checks.findIndex(({ name }) => name === check.name);
    if (first < index) mistakes.push(mistakeAt([...path, "name"], `repeats that of checks[${first}]`));
    if (!("http" in check) && !prometheus) {
      const hint = "Add prometheus, with service: NAMESPACE/NAME:PORT or with url.";
      mistakes.push(mistakeAt(path, "has a query, and there is no Prometheus to ask", hint));
    }
    if (!("query" in check)) return mistakes;
    const { min = -Infinity, max = Infinity } = check;
    if (min === -Infinity && max === Infinity)
      mistakes.push(mistakeAt(path, "needs max or min, or it could never fail"));
    if (min > max) mistakes.push(mistakeAt([...path, "min"], "is more than max, so the check could never pass"));
    return mistakes;
  });
}

/** The address is recorded and printed, so it must hold nothing secret. */
function urlMistakes(text: string): Mistake[] {
  const path = ["prometheus", "url"];
  if (!URL.canParse(text)) return [mistakeAt(path, "is not a valid URL")];
  const { username, password, search, hash } = new URL(text);
  const hint = "Put a token in the variable TIDERUN_PROMETHEUS_TOKEN, which is never recorded.";
  return username || password || search || hash
    ? [mistakeAt(path, "must have no user, password, query or fragment, since it is recorded", hint)]
    : [];
}

/** What is wrong with judging that has the right shape. */
export function judgingMistakes({ health = [], checks = [], prometheus }: Judging): Mistake[] {
  return [
    ...ruleMistakes(health),
    ...checkMistakes(checks, prometheus),
    ...(prometheus && "url" in prometheus ? urlMistakes(prometheus.url) : []),
  ];
}

/** A copy of judging from code, with no key whose value is undefined. It is refused unless it is valid. */
export function checkedJudging(given: Judging): Judging {
  refuseMistakes(mistakesIn(given, mappingShape(JUDGING_SHAPES)));
  const judging = JSON.parse(JSON.stringify(given)) as Judging;
  refuseMistakes(judgingMistakes(judging));
  return judging;
}
