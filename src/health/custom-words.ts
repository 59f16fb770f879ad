// The words that operators use in status. They share no schema, but they do share a vocabulary.

/**
 * Splits a name into lower-case words, so that `ResourceSynced`, `RESOURCE_SYNCED` and `resource synced` match alike.
 */
export function wordsOf(text: string): string {
  return text
    .slice(0, 1000)
    .replaceAll(/([a-z\d])(?=[A-Z])|([A-Z])(?=[A-Z][a-z])/g, "$1$2 ")
    .toLowerCase()
    .replaceAll(/[^a-z\d]+/g, " ")
    .trim();
}

function anyOf(...alternatives: readonly string[]): RegExp {
  return new RegExp(`\\b(${alternatives.join("|")})\\b`);
}

/** Words for an error. */
export const ERROR_WORDS = anyOf(
  "fail(ed|ures?|ing(?! over))?|err(ors?|ored)?|exception|invalid|degraded|stalled|unrecoverable|aborted",
  "denied|rejected|refused|forbidden|unauthorized|unsupported|misconfigured|conflict(ed)?",
  "exceeded|timeout|timed out|back ?off|crash(ed)?|cannot|unable|could not",
);

/** Words for work in progress. */
export const UNDER_WAY = anyOf(
  "pending|waiting|progress(ing)?|queued|scheduling|new|not ready|unready|unavailable",
  "(creat|updat|upgrad|install|provision|deploy|initiali[sz]|start|restart|reconcil|sync|scal|issu|process)ing",
  "(apply|migrat|configur|prepar|bootstrapp|restor|build|roll|sett|promot|finali[sz]|replac|resiz|modify)ing",
  "failing over",
);

/** Words for waiting on something else, which is no error and may take far longer than the grace period. */
export const AWAITS_ANOTHER = anyOf("not yet|waiting for|dependenc(y|ies) not ready");

/** Words for a state that lasts until someone acts. */
export const PAUSED_WORDS = anyOf("paused?|suspended|hibernat(ed|ion)|stopped|requires approval|waiting for user");

export const FINISHED = anyOf("succe(ss|ssful|ssfully|eded)|completed?|finished|done");

export const WORKING = anyOf(
  "ready|healthy|available|running|active|online|green|yellow|ok|valid|bound|established|stable",
  "deployed|installed|initiali[sz]ed|provisioned|synced|reconciled|applied|up to date|at latest known",
);

export const NEGATION = anyOf("not|no|non|partially");
