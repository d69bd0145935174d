// The parts that every view is made of. Text only ever becomes text nodes.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Partial<HTMLElementTagNameMap[T]>} properties A string is the class.
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children, leaving out those that are absent.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * @param {string} title
 * @param {Child} aside What stands opposite the title.
 * @param {...Child} children
 */
export function card(title, aside, ...children) {
  return h("section", { className: "card", ariaLabel: title }, h("header", "", h("h2", "", title), aside), ...children);
}

/** @param {unknown} error */
export function problem(error) {
  return h("p", { className: "problem", role: "alert" }, error instanceof Error ? error.message : String(error));
}

/**
 * Makes a row of buttons of which one is chosen, at first the first.
 * @param {Record<string, () => void>} choices
 */
export function switcher(choices) {
  const buttons = Object.entries(choices).map(([label, choose], index) => {
    const button = h("button", { type: "button", ariaPressed: String(index === 0) }, label);
    button.onclick = () => {
      for (const other of buttons) other.ariaPressed = String(other === button);
      choose();
    };
    return button;
  });
  return h("div", "switcher", ...buttons);
}

/**
 * @param {string} label
 * @param {() => string} text
 */
export function copyButton(label, text) {
  // Browsers offer the clipboard only on localhost and over TLS.
  const button = h("button", { type: "button", className: "quiet", hidden: !navigator.clipboard }, label);
  button.onclick = async () => {
    await navigator.clipboard.writeText(text());
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 1200);
  };
  return button;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1) return `${Math.round(ms * 1000)} µs`;
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
