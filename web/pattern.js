// Regular expressions that never backtrack. The browser's own would take years over a long name
// with a pattern such as (\w+:*)+fill. Here a pattern becomes a graph of steps, as in Thompson's
// construction, and a name is read once while all the steps that it may have reached are followed
// together. RegExp only checks the syntax and tests single characters.

/**
 * @typedef {object} Step Without `takes` or `anchor`, it leads on at once.
 * @property {number[]} next
 * @property {RegExp} [takes] The character that it needs.
 * @property {string} [anchor] "^" or "$".
 *
 * @typedef {(next: number) => number} Part Adds its steps before `next`, and returns the first.
 * @typedef {{reached: number[], after: Map<string, Progress>}} Progress
 */

const TOKENS = /\[(?:\\.|[^\\\]])*\]|\\.|\(\?:?|[*+?]\??|\{\d+,?\d*\}|./g;
const UNSUPPORTED = /^(\\[^\W_dswDSW]|\(\?$|\{\d)/;
const FOUND = 0;
const MOST_REMEMBERED = 20000;

/**
 * @param {string[]} tokens Of a pattern whose syntax is right. They are used up.
 * @param {(step: Step) => number} addStep
 * @returns {Part}
 */
function parseChoice(tokens, addStep) {
  /** @type {Part[][]} */
  const choices = [[]];
  for (let token; (token = tokens.shift()) && token !== ")";) {
    const parts = choices[choices.length - 1];
    const sign = token[0];
    if (sign === "|") choices.push([]);
    else if (sign === "(") parts.push(parseChoice(tokens, addStep));
    else if ("*+?".includes(sign)) parts.push(repeat(parts.splice(-1)[0], sign, addStep));
    else if ("^$".includes(sign)) parts.push((next) => addStep({ anchor: sign, next: [next] }));
    else parts.push(character(token, addStep));
  }
  return (next) =>
    addStep({ next: choices.map((parts) => parts.reduceRight((to, part) => part(to), next)) });
}

/** @type {(token: string, addStep: (step: Step) => number) => Part} */
const character = (token, addStep) => (next) =>
  addStep({ takes: new RegExp(token, "i"), next: [next] });

/** @type {(part: Part, sign: string, addStep: (step: Step) => number) => Part} */
const repeat = (part, sign, addStep) => (next) => {
  const ways = [next];
  const fork = addStep({ next: ways });
  const body = part(sign === "?" ? next : fork);
  ways.push(body);
  return sign === "+" ? body : fork;
};

/**
 * Adds the steps that need no character.
 * @param {Step[]} steps
 * @param {number[]} from
 * @param {string} [anchor] The one that holds here.
 */
function reach(steps, from, anchor) {
  const reached = new Set(from);
  for (const id of reached) {
    const step = steps[id];
    if (!step.takes && (!step.anchor || step.anchor === anchor))
      for (const next of step.next) reached.add(next);
  }
  return [...reached].sort((a, b) => a - b);
}

/**
 * Gives a test of names, which ignores case. Throws an error whose message says what is wrong.
 * @param {string} source
 * @returns {(name: string) => boolean}
 */
export function compilePattern(source) {
  const tokens = new RegExp(source).source.match(TOKENS) ?? [];
  const unsupported = tokens.find((token) => UNSUPPORTED.test(token));
  if (unsupported) throw new Error(`${unsupported} is not supported`);

  /** @type {Step[]} */
  const steps = [{ next: [] }];
  const entry = parseChoice(tokens, (step) => steps.push(step) - 1)(FOUND);
  /** @type {Map<string, Progress>} */
  const known = new Map();

  /**
   * Equal sets of steps are one object, so that each learns only once where a character leads.
   * @param {number[]} reached
   */
  function progressOf(reached) {
    const key = reached.join();
    const progress = known.get(key) ?? { reached, after: new Map() };
    known.set(key, progress);
    return progress;
  }

  /** @type {(from: Progress, letter: string) => Progress} */
  function advance(from, letter) {
    const taken = from.reached.filter((id) => steps[id].takes?.test(letter))
      .flatMap((id) => steps[id].next);
    const to = progressOf(reach(steps, [entry, ...taken]));
    from.after.set(letter, to);
    return to;
  }

  const atStart = reach(steps, [entry], "^");
  return (name) => {
    if (known.size > MOST_REMEMBERED) known.clear();
    let progress = progressOf(atStart);
    for (let at = 0; at < name.length && progress.reached[0] !== FOUND; at++)
      progress = progress.after.get(name[at]) ?? advance(progress, name[at]);
    return reach(steps, progress.reached, "$")[0] === FOUND;
  };
}
