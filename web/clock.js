// Clock times, which are UTC, as in a report. Each takes seconds from the start of the recording.
import { data, slotCount, timeOf } from "./data.js";

const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const ROUND_STEPS = [0.02, 0.05, 0.1, 0.2, 0.5, ...[1, MINUTE].flatMap((unit) =>
  [1, 2, 5, 10, 15, 30].map((count) => count * unit)), HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, DAY / 2];

/** Some of perf's files have only the time since boot, which would pass for a day in the 1970s. */
const hasClock = data.start > 3650 * DAY;
const origin = hasClock ? data.start : 0;
/** @param {number} seconds */
const isoOf = (seconds) => new Date(Math.round((origin + seconds) * 1000)).toISOString();
/** @param {number} seconds */
const dateOf = (seconds) => isoOf(seconds).slice(0, 10);
const hasDays = dateOf(timeOf(0)) !== dateOf(timeOf(slotCount));

export const ZONE = hasClock ? "UTC" : "s";

/**
 * @param {number} seconds
 * @param {number} step No more digits are shown than tell such steps apart.
 */
function clockOf(seconds, step) {
  if (!hasClock) return String(+seconds.toFixed(2));
  return isoOf(seconds).slice(11, step < 0.1 ? 22 : step < 1 ? 21 : 19);
}

/**
 * @param {number} first A slot.
 * @param {number} end The slot after the last.
 */
export function spellSlots(first, end) {
  const [from, to] = [first, end].map(timeOf);
  const date = hasClock && hasDays ? `${dateOf(from)} ` : "";
  const endDate = date && dateOf(to) !== dateOf(from) ? `${dateOf(to)} ` : "";
  const step = data.slotSeconds;
  return `${date}${clockOf(from, step)} – ${endDate}${clockOf(to, step)} ${ZONE}`;
}

/**
 * The options that choose these slots from the same files. --time would count from another start
 * than that of a page which was made with --since.
 * @param {number} first
 * @param {number} end
 */
export function optionsFor(first, end) {
  const [from, to] = [first, end].map(timeOf);
  if (!data.startsLate || !hasClock) return `--time ${from},${to}`;
  const [since, until] = [from, to].map((seconds) => isoOf(seconds).replace(/\.?0*Z/, ""));
  return `--since ${since} --until ${until}`;
}

/**
 * Round times along the strip, each with its place from 0 to 1. Midnight goes by its date.
 * @param {number} most
 */
export function listTicks(most) {
  const begin = timeOf(0);
  const length = timeOf(slotCount) - begin;
  const least = length / most;
  const step = ROUND_STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const ticks = [];
  for (let count = Math.ceil((origin + begin) / step); ; count++) {
    const seconds = count * step - origin;
    if (seconds >= begin + length) return ticks;
    const isMidnight = hasClock && count * step % DAY === 0;
    const text = isMidnight ? dateOf(seconds) : clockOf(seconds, step);
    ticks.push({ place: (seconds - begin) / length, text });
  }
}
