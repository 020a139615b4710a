// Names are full of brackets, dots and stars, so a search is for the text as it stands. "NAME" in
// quotes is a whole name, and /PATTERN/ a regular expression. So is a text that no name holds, if
// it could hardly be meant as anything else.
/** @import { Box } from "./tree.js" */
import { KIND_NAMES, formsOf, frames, innermost, kindOf, names, stacks } from "./data.js";
import { byId } from "./dom.js";
import { compilePattern } from "./pattern.js";
import { view } from "./state.js";
import { describe, sumOf } from "./sums.js";
import { scopeOf } from "./tree.js";

/** Neither [gzip] nor operator() nor operator| has one. */
const SIGNS_OF_A_PATTERN = /\\|^\^|\$$|\|[^|=(]|[.)\]][*+?{]/;

/**
 * `labels` says of each whether it matches, and is empty if none does.
 * @type {{text: string, labels: boolean[], isPattern?: boolean, fault?: string}}
 */
export let found = { text: "", labels: [] };

/** @param {number} label */
const quoted = (label) => `"${names[label]}"`;
/** @param {number} label */
const quotedWithKind = (label) => `${quoted(label)} ${KIND_NAMES[kindOf(label)]}`;

/** @param {(label: number) => boolean} test */
function labelsWith(test) {
  const labels = names.map((_, label) => label > 0 && test(label));
  return labels.includes(true) ? labels : [];
}

/** @type {(label: number, text: string) => boolean} */
function holds(label, text) {
  if (text[0] === '"' && [quoted(label), quotedWithKind(label)].includes(text)) return true;
  const spelling = text.includes("…") ? formsOf(label).join("\t") : names[label];
  return spelling.toLowerCase().includes(text.toLowerCase());
}

/**
 * The search that finds this label and no other.
 * @param {number} label
 */
export function searchFor(label) {
  const isUnique = names.indexOf(names[label]) === names.lastIndexOf(names[label]);
  return isUnique ? quoted(label) : quotedWithKind(label);
}

/**
 * @param {string} text
 * @returns {typeof found}
 */
function findLabels(text) {
  const source = /^\/(.+)\/$/.exec(text)?.[1];
  const labels = labelsWith((label) => holds(label, text));
  if (!source && (labels.length || text[0] === '"')) return { text, labels };
  try {
    const fits = compilePattern(source ?? text);
    if (!source && !SIGNS_OF_A_PATTERN.test(text)) return { text, labels };
    return { text, labels: labelsWith((label) => fits(names[label])), isPattern: true };
  } catch (error) {
    const reason = /** @type {Error} */ (error).message.split(": ").at(-1)?.toLowerCase();
    const fault = `Not a pattern (${reason})${source ? "" : ", and no name has this text"}`;
    return { text, labels: [], fault };
  }
}

/**
 * Marks the stacks that match within the zoom, and says what they come to. A sample counts once,
 * however many of its frames match.
 * @param {Box} top
 */
export function search(top) {
  const text = view.search;
  if (text !== found.text) found = text ? findLabels(text) : { text, labels: [] };
  const { labels, isPattern, fault } = found;

  for (const stack of stacks) stack.isMatch = false;
  for (const stack of text ? top.stacks : []) {
    for (let at = 0; at < stack.length && !stack.isMatch; at++)
      stack.isMatch = Boolean(labels[frames[stack.start + at]]);
  }
  const matches = top.stacks.filter((stack) => stack.isMatch);
  const self = sumOf(matches.filter((stack) => labels[innermost(stack)]));
  const lead = `${isPattern ? "The pattern matched" : "Matched"}${scopeOf()}`;
  const answer = isPattern || labels.length ?
    `${lead}: ${describe(sumOf(matches), "with callees", self)}` :
    "No name has this text. A pattern goes between slashes: /a.c/";
  byId("matched").textContent = text && (fault ?? answer);
  byId("search").ariaInvalid = String(Boolean(fault));
  if (byId("search").value !== text) byId("search").value = text;
}
