// The strip above the graph: a column for each slot of time, from which a range is chosen.
import { ZONE, listTicks, optionsFor, spellSlots } from "./clock.js";
import { COLOUR_COUNT, rankOf } from "./containers.js";
import { cells, data, outermost, slotCount } from "./data.js";
import { byId, element } from "./dom.js";
import { change, endGesture, isInRange, view } from "./state.js";
import { isPicked } from "./sums.js";

const TICK_PIXELS = 96;
const TALLEST_PERCENT = 94;
const LEAST_DRAG_PIXELS = 3;
/** From the bottom of a column up. */
const LAYERS = ["match", ...Array.from({ length: COLOUR_COUNT + 1 }, (_, rank) => `c${rank}`)];

const strip = byId("strip");
const hasSeconds = cells.some((cell) => cell.seconds);
const timeUnit = data.isOffCpu ? "s of waiting a second" : "cores";
const rateUnit = data.isMemory ? "MB a second" : hasSeconds ? timeUnit : "samples a second";
/** @type {number[]} */
let rates = [];

/** @param {number} rate */
const spellRate = (rate) => `${rate.toFixed(rate < 0.995 ? 2 : 1)} ${rateUnit}`;
/** @param {number} slot */
const isGap = (slot) => !data.recorded[slot] && !rates[slot] && data.recorded.some(Boolean);

/** A rate is of the time that was recorded, which may be a small part of its slot. */
function measureLayers() {
  const slots = data.recorded.map(() => LAYERS.map(() => 0));
  for (const cell of cells.filter(isPicked)) {
    const { stack, slot, seconds, samples } = cell;
    slots[slot][stack.isMatch ? 0 : 1 + rankOf(outermost(stack))] +=
      (hasSeconds ? seconds : samples) / (data.recorded[slot] || data.slotSeconds);
  }
  return slots;
}

/** One sample in a sliver of time, at the edge of a recording, would dwarf all else. */
function findPeak() {
  const least = Math.min(1, Math.max(...data.recorded) / 2);
  return Math.max(...rates.filter((_, slot) => data.recorded[slot] >= least)) || Math.max(...rates);
}

function drawTicks() {
  const pixels = strip.clientWidth;
  const ticks = listTicks(Math.max(2, pixels / TICK_PIXELS)).map(({ place, text }, at) => {
    const isCutOff = (1 - place) * pixels < TICK_PIXELS * 0.7;
    const tick = element("span", "", isCutOff ? "" : at ? text : `${text} ${ZONE}`);
    tick.style.left = `${100 * place}%`;
    return tick;
  });
  byId("ticks").replaceChildren(...ticks);
}

export function drawStrip() {
  byId("time").hidden = slotCount < 2;
  if (slotCount < 2) return;
  const slots = measureLayers();
  rates = slots.map((layers) => layers.reduce((sum, rate) => sum + rate));
  const peak = findPeak();
  const [first, end] = view.range;

  strip.replaceChildren(...slots.map((layers, slot) => {
    const column = element("div", isGap(slot) ? "gap" : isInRange(slot) ? "" : "outside");
    layers.forEach((rate, layer) => {
      if (rate) column.appendChild(element("div", LAYERS[layer])).style.height =
        `${TALLEST_PERCENT * rate / peak}%`;
    });
    return column;
  }));
  strip.classList.toggle("searched", slots.some((layers) => layers[0]));
  byId("scale").textContent = `Peak ${spellRate(peak)}`;
  byId("span").textContent = end ? spellSlots(first, end) : "Drag to select a time";
  byId("range").textContent = end ? optionsFor(first, end) : "";
  drawTicks();
}

/** @param {number} slot */
const withinStrip = (slot) => Math.max(0, Math.min(slotCount - 1, slot));

/**
 * @param {number} from
 * @param {number} to Both slots are included.
 * @param {string} gesture
 */
function selectSlots(from, to, gesture) {
  const [first, last] = [from, to].map(withinStrip).sort((a, b) => a - b);
  change({ range: last - first === slotCount - 1 ? [] : [first, last + 1] }, gesture);
}

/** @param {KeyboardEvent} event Of an arrow. */
export function moveRange({ key, shiftKey }) {
  const step = key === "ArrowLeft" || key === "ArrowDown" ? -1 : 1;
  const [first = 0, end = slotCount] = view.range;
  selectSlots(first + (shiftKey ? 0 : step), end - 1 + step, "arrows");
}

/** @param {PointerEvent} event */
function slotAt({ clientX }) {
  const { left, width } = strip.getBoundingClientRect();
  return withinStrip(Math.floor((clientX - left) / width * slotCount));
}

/** @param {PointerEvent} event */
function showPointer(event) {
  const slot = slotAt(event);
  const place = 100 * (slot + 0.5) / slotCount;
  const pointer = byId("pointer");
  pointer.textContent =
    `${spellSlots(slot, slot + 1)} · ${isGap(slot) ? "not recorded" : spellRate(rates[slot])}`;
  pointer.style.cssText = `left:${place}%;translate:-${place}%`;
}

/**
 * A drag chooses a range, and a click undoes it. A finger that moves more up or down is scrolling.
 * @param {PointerEvent} press
 */
function dragRange(press) {
  let hasMoved = false;
  endGesture();
  strip.setPointerCapture(press.pointerId);
  strip.onpointermove = (move) => {
    const [across, down] = [move.clientX - press.clientX, move.clientY - press.clientY];
    hasMoved ||= Math.abs(across) >= Math.max(LEAST_DRAG_PIXELS, Math.abs(down));
    if (hasMoved) selectSlots(slotAt(press), slotAt(move), "drag");
  };
  strip.onpointerup = () => hasMoved || change({ range: [] });
  strip.onlostpointercapture = () => (strip.onpointermove = strip.onpointerup = null);
}

strip.onpointerdown = dragRange;
strip.addEventListener("pointermove", showPointer);
strip.onpointerleave = () => (byId("pointer").textContent = "");
