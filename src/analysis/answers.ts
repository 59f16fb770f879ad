// Judges the answers that the new pods give to our own HTTP requests.
import type { Judgement } from "../model/check-reading.ts";
import { formatCount } from "./wording.ts";

/** The pod's own status code, or why there is none. */
export type Answer = { pod: string } & ({ status: number } | { unanswered: string });

export type AnswerRule = {
  beginStep: () => void;
  /** Takes the answers of one look. `pods` names all of the ready pods, whether they were asked or not. */
  record: (pods: readonly string[], answers: readonly Answer[]) => void;
  judgement: () => Judgement;
};

/** A pod fails the check with this many wrong answers among its latest. */
const WRONG = { answers: 5, among: 10 };
/** After a wrong answer, a pod passes again with this many right ones in a row. */
const RIGHT_IN_A_ROW = 3;
/** A pod's answers stop counting after this many requests in a row that did not reach it. */
const MOST_UNANSWERED = 3;
const PLOT_POINTS = 24;

type PodState = { statuses: number[]; hasAnsweredInStep: boolean; unanswered: string[] };

/** `request` names what is asked, as `GET /`. Without `expected`, any status from 200 to 399 is right. */
export function createAnswerRule(request: string, expected?: number): AnswerRule {
  const isWrong = (status: number): boolean => (expected ? status !== expected : status < 200 || status > 399);
  const states = new Map<string, PodState>();
  const rates: (number | null)[] = [];
  let ready: readonly string[] = [];
  let tally = { requests: 0, errors: 0 };
  let failure: string | undefined;

  function describeWrong(pod: string, { statuses }: PodState): string {
    const wrong = statuses.filter(isWrong);
    const codes = [...new Set(wrong)].join(" or ");
    const share = `${wrong.length} of its last ${statuses.length}`;
    return `Pod/${pod} answered ${request} with ${codes}, not ${expected ?? "200 to 399"}, in ${share} answers`;
  }

  function take(answer: Answer): void {
    const state = states.get(answer.pod) ?? { statuses: [], hasAnsweredInStep: false, unanswered: [] };
    states.set(answer.pod, state);
    if ("unanswered" in answer) {
      state.unanswered = [...state.unanswered, answer.unanswered].slice(-MOST_UNANSWERED);
      return;
    }
    state.statuses = [...state.statuses, answer.status].slice(-WRONG.among);
    state.hasAnsweredInStep = true;
    state.unanswered = [];
    tally = { requests: tally.requests + 1, errors: tally.errors + Number(isWrong(answer.status)) };
    if (state.statuses.filter(isWrong).length >= WRONG.answers) failure ??= describeWrong(answer.pod, state);
  }

  /** Why a pod does not pass yet. */
  function doubtAbout(pod: string): string | undefined {
    const state = states.get(pod);
    if (!state?.hasAnsweredInStep || state.unanswered.length >= MOST_UNANSWERED) {
      const reason = state?.unanswered.at(-1);
      return `Pod/${pod} has not answered ${request}${reason ? `: ${reason}` : " yet"}`;
    }
    return state.statuses.slice(-RIGHT_IN_A_ROW).some(isWrong) ? describeWrong(pod, state) : undefined;
  }

  function judge(): Judgement {
    if (failure) return { state: "failed", detail: failure };
    const doubt = ready.length === 0 ? "no new pod is ready" : ready.map(doubtAbout).find(Boolean);
    const suspect = ready.some((pod) => states.get(pod)?.statuses.slice(-RIGHT_IN_A_ROW).some(isWrong));
    if (doubt) return { state: "no-evidence", detail: doubt, ...(suspect && { suspect }) };
    const right = `${formatCount(tally.requests - tally.errors)} of ${formatCount(tally.requests)}`;
    const pods = ready.length === 1 ? "1 pod" : `${ready.length} pods`;
    return { state: "passing", detail: `${right} answers to ${request} were right, from ${pods}` };
  }

  return {
    beginStep() {
      tally = { requests: 0, errors: 0 };
      for (const state of states.values()) state.hasAnsweredInStep = false;
    },
    record(pods, answers) {
      const before = tally;
      ready = pods;
      for (const answer of answers) take(answer);
      const requests = tally.requests - before.requests;
      if (rates.push(requests > 0 ? (tally.errors - before.errors) / requests : null) > PLOT_POINTS) rates.shift();
    },
    judgement: () => ({ ...judge(), new: tally, recent: { new: [...rates] } }),
  };
}
