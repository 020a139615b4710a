// The graph: a positioned element for each box, and the one box that the keys move from.
/** @import { Box } from "./tree.js" */
import { hasColour, rankOf } from "./containers.js";
import { data, fitName } from "./data.js";
import { moveTip, showDetails, showTip } from "./details.js";
import { byId, element } from "./dom.js";
import { found } from "./search.js";
import { change, view } from "./state.js";
import { changeOf, describe, figureOf, isNoise, sizeOf } from "./sums.js";
import { colourOf, layOut, nameOf, pathTo } from "./tree.js";

const ROW_HEIGHT = 20;
const CHARACTER_WIDTH = 7.25;
const TEXT_PADDING = 6;
const NARROWEST_BOX = 2;
const SHORTEST_NAME = 3;
const POINTS_OF_FULL_COLOUR = 10;

const graph = byId("graph");
/** @type {Map<Box, HTMLElement>} */
let drawn = new Map();
/** @type {Box} */
let current;

/** @param {Box} box */
function moveTo(box) {
  drawn.get(current)?.classList.remove("current");
  current = box;
  drawn.get(box)?.classList.add("current");
  showDetails(box);
}

/** The root undoes this direction's zoom, and after that the other's. */
export function zoomTo(box = current) {
  const own = view.isInverted ? "ending" : "zoom";
  const path = pathTo(box).map(({ label }) => label);
  moveTo(box);
  change(path.length || view[own].length ? { [own]: path } : { zoom: [], ending: [] });
}

/**
 * Where both do not fit, a change matters more than its name, and a name more than its share.
 * @param {Box} box
 * @param {number} room In characters.
 */
function captionOf(box, room) {
  if (room < SHORTEST_NAME) return "";
  const figure = figureOf(box);
  if (!box.parent) return data.isDiff && !isNoise(box) ? `${figure} ${nameOf(box)}` : nameOf(box);
  if (isNoise(box)) return fitName(box.label, room);
  const rest = room - figure.length - 1;
  const name = fitName(box.label, rest);
  if (data.isDiff && rest >= -1) return rest < SHORTEST_NAME ? figure : `${figure} ${name}`;
  // A share may cost a name its scopes, but none of its own letters.
  const isWhole = name.length <= rest && !/\w…/.test(name);
  return isWhole ? `${name} ${figure}` : fitName(box.label, room);
}

/**
 * In percent of the full colour. Only the fill fades, so that the text keeps its contrast.
 * @param {Box} box
 * @param {Box} top
 */
function strengthOf(box, top) {
  if (found.labels[box.label]) return 100;
  if (found.labels.length && !box.stacks.some((stack) => stack.isMatch)) return 30;
  if (box.depth < top.depth) return 50;
  if (data.isDiff && !isNoise(box))
    return 40 + 60 * Math.min(1, Math.abs(changeOf(box)) / POINTS_OF_FULL_COLOUR);
  // Neighbours differ a little in shade, so that the eye can tell them apart.
  return 100 - (box.label * 7) % 20;
}

/**
 * @param {Box} box
 * @param {Box} top
 * @param {number} pixels
 */
function drawBox(box, top, pixels) {
  const width = box.depth > top.depth ? sizeOf(box) / sizeOf(top) : 1;
  const room = Math.floor((width * pixels - TEXT_PADDING) / CHARACTER_WIDTH);
  const isMarked = hasColour(box.label) && room > SHORTEST_NAME;
  const div = element("div", colourOf(box), captionOf(box, room - (isMarked ? 2 : 0)));

  if (isMarked) div.prepend(element("i", `c${rankOf(box.label)}`));
  if (found.labels[box.label]) div.classList.add("match");
  div.style.cssText = `left:${100 * box.x / sizeOf(top) || 0}%;width:${100 * width}%;` +
    `top:${box.depth * ROW_HEIGHT}px;--strength:${strengthOf(box, top)}%`;
  div.role = "button";
  div.ariaLabel = `${nameOf(box)}\n${describe(box)}`;
  div.onclick = () => zoomTo(box);
  div.onpointerover = ({ pointerType }) => showTip(pointerType === "touch" ? undefined : box);
  return div;
}

/** @type {(a?: Box, b?: Box) => boolean} */
function isSameBox(a, b) {
  while (a && b && a.label === b.label) [a, b] = [a.parent, b.parent];
  return !a && !b;
}

/**
 * @param {Box} top
 * @param {boolean} keepsCurrent Else the top becomes the current box.
 */
export function drawGraph(top, keepsCurrent) {
  const pixels = graph.clientWidth || innerWidth;
  const above = pathTo(top).flatMap(({ parent }) => parent ?? []);
  const boxes = [...above, ...layOut(top, sizeOf(top) * NARROWEST_BOX / pixels)];
  const deepest = boxes.reduce((depth, box) => Math.max(depth, box.depth), 0);

  drawn = new Map(boxes.map((box) => [box, drawBox(box, top, pixels)]));
  graph.replaceChildren(...drawn.values());
  graph.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
  byId("empty").hidden = top.samples > 0;
  showTip();
  moveTo(boxes.find((box) => keepsCurrent && isSameBox(box, current)) ?? top);
}

/** @param {string} key */
function neighbour(key) {
  const boxes = [...drawn.keys()];
  if (key === "ArrowUp") return current.parent;
  if (key === "ArrowDown") return boxes.find((box) => box.parent === current);
  const row = boxes.filter((box) => box.depth === current.depth).sort((a, b) => a.x - b.x);
  return row[row.indexOf(current) + (key === "ArrowLeft" ? -1 : 1)];
}

/** @param {string} key An arrow. */
export function moveInGraph(key) {
  graph.focus({ preventScroll: true });
  moveTo(neighbour(key) ?? current);
  drawn.get(current)?.scrollIntoView({ block: "nearest" });
}

graph.onpointerover = graph.onpointermove = moveTip;
graph.onpointerout = () => showTip();
