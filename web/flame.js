// The page as a whole: what is drawn for a view, and what the controls and keys do.
//
// The Makefile joins these modules into one script, in the order of its PAGE_SCRIPTS, by dropping
// the words that import and export. So each import takes one line, and no two modules may have a
// name in common.
import { spellSlots } from "./clock.js";
import { drawContainers } from "./containers.js";
import { KIND_NAMES, data, fitName, kindOfPlace } from "./data.js";
import { copyName } from "./details.js";
import { byId, legendEntry } from "./dom.js";
import { drawGraph, moveInGraph, zoomTo } from "./graph.js";
import { drawHottest } from "./hottest.js";
import { search } from "./search.js";
import { WHOLE_VIEW, change, endGesture, misfit, view, watchView } from "./state.js";
import { drawStrip, moveRange } from "./strip.js";
import { weigh } from "./sums.js";
import { restoreTheme, switchTheme } from "./theme.js";
import { findTop } from "./tree.js";

const ROOM_FOR_A_CONTAINER = 40;

let drawnZoom = "";
let drawnWidth = 0;

function explainGraph() {
  const [first, end] = view.range;
  const whole = data.isMemory ? "memory shown" : data.isOffCpu ? "waiting time" : "samples";
  const whose = view.container ? fitName(view.container, ROOM_FOR_A_CONTAINER) : `all ${whole}`;
  const shares = `Shares are of ${whose}${end ? ` in ${spellSlots(first, end)}` : ""}`;
  const direction = view.isInverted ? "Self first, then callers" :
    "Boxes include their callees";
  return `${direction}. ${data.isDiff ? "Width is the mean of both sides" : shares}.`;
}

function draw() {
  const top = findTop(weigh());
  const zoom = JSON.stringify([view.zoom, view.ending, view.isInverted, view.container]);

  byId("misfit").textContent = misfit;
  byId("direction").textContent = explainGraph();
  byId("invert").ariaPressed = String(view.isInverted);
  search(top);
  drawContainers();
  drawStrip();
  drawHottest(top);
  drawGraph(top, zoom === drawnZoom);
  drawnZoom = zoom;
  drawnWidth = innerWidth;
}

function drawLegend() {
  const kinds = new Set(data.labels.map((label) => label[0]));
  for (const kind of data.places.slice(1).map(kindOfPlace)) if (kind !== "u") kinds.add(kind);
  const entries = data.isDiff ? [["grew", "grew"], ["shrank", "shrank"], ["same", "within noise"]] :
    Object.entries(KIND_NAMES).filter(([kind]) => kinds.has(kind) && !"ct".includes(kind));
  byId("legend").append(...entries.map(([colour, text]) => legendEntry(colour, text)));
}

function widen() {
  if (view.search) change({ search: "" });
  else if (view.zoom.length || view.ending.length) change({ zoom: [], ending: [] });
  else change({ range: [] });
  byId("graph").focus({ preventScroll: true });
}

const invert = () => change({ isInverted: !view.isInverted });
const reset = () => change(WHOLE_VIEW);

/** @type {Record<string, () => unknown>} */
const SHORTCUTS =
  { "/": () => byId("search").select(), i: invert, 0: reset, t: switchTheme, c: copyName };

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const { key, target } = event;
  const isSearching = target === byId("search");
  const isTyping = target === byId("picker") || (isSearching && key !== "ArrowDown");

  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (key === "c" && !event.altKey && !isTyping && getSelection()?.isCollapsed) copyName();
    return;
  }
  if (key === "Escape") widen();
  else if (isTyping) return;
  else if (key.startsWith("Arrow") && target === byId("strip")) moveRange(event);
  else if (key.startsWith("Arrow")) moveInGraph(key);
  else if (key === "Enter" && target === byId("graph")) zoomTo();
  else if (SHORTCUTS[key]) SHORTCUTS[key]();
  else return;
  event.preventDefault();
}

document.title = `${data.title} · prof`;
byId("title").textContent = data.title;
byId("subtitle").textContent = data.subtitle;
byId("remarks").textContent = data.remarks ?? "";

byId("search").oninput = () => change({ search: byId("search").value }, "typing");
byId("search").onchange = endGesture;
byId("picker").onchange = () => change({ container: +byId("picker").value, zoom: [], ending: [] });
byId("invert").onclick = invert;
byId("reset").onclick = reset;
byId("theme").onclick = switchTheme;
byId("copy").onclick = copyName;
addEventListener("keydown", pressKey);
// A phone changes the height whenever it scrolls.
addEventListener("resize", () => innerWidth === drawnWidth || draw());
restoreTheme();
drawLegend();
watchView(draw);
