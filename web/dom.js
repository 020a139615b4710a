// Names come from the programs that were profiled, and reach the page only as text.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {string} tag */
export function element(tag, className = "", textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

/**
 * An entry of a legend.
 * @param {string} colour A class.
 * @param {string} text
 */
export function legendEntry(colour, text) {
  const entry = element("span", "", text);
  entry.prepend(element("i", colour));
  return entry;
}
