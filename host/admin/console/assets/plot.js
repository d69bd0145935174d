// A plot of one value or more for each of the last seconds.

import { h } from "./dom.js";

/** @import { Live, Second } from "./api.js" */
/** @typedef {{label: string, className: string, value: (second: Second) => number | undefined}} Series */

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/**
 * Returns the least round number that is not below value, and whose half is round too.
 * @param {number} value
 */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * Draws a line for each series, broken where a second has no value.
 * @param {Live} live
 * @param {Series[]} series
 * @param {(value: number) => string} format
 * @param {number} least The lowest that the top of the scale may be.
 */
export function plot({ seconds, window }, series, format, least) {
  const top = ceiling(Math.max(least, ...series.flatMap(({ value }) => seconds.map((second) => value(second) ?? 0))));
  const picture = svg("svg", { viewBox: `0 0 ${window - 1} 100`, preserveAspectRatio: "none", "aria-hidden": "true" });
  picture.append(svg("path", { class: "grid", d: `M0 0H${window - 1}M0 50H${window - 1}M0 100H${window - 1}` }));
  for (const { className, value } of series.toReversed()) {
    const points = seconds.map(value).map((y, index, all) => {
      if (y === undefined) return "";
      return `${all[index - 1] === undefined ? "M" : "L"}${window - seconds.length + index} ${100 - (100 * y) / top}h0`;
    });
    picture.append(svg("path", { class: className, d: points.join("") }));
  }
  const scale = h("div", "scale", ...[top, top / 2].map((value) => h("span", "", format(value))), h("span", "", "0"));
  const legend = h("span", "legend", ...series.map(({ label, className }) => h("span", className, label)));
  return h("div", "plot", scale, picture, h("div", "axis", h("span", "", `${window} s ago`), legend, h("span", "", "now")));
}
