// DOM construction. Strings are only ever inserted as text nodes, so no word of the corpus is parsed as markup.

/**
 * @typedef {Node|string|number|false|null|undefined|Content[]} Content Children of an element. Nested arrays are
 *   flattened, and falsy values other than 0 are skipped.
 */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
}

function appendChildren(element, children) {
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
}

/**
 * Create an HTML element.
 * @param {string} tagName
 * @param {Object} [attributes] A key such as `onclick` adds an event listener. Undefined values are skipped.
 * @param {...Content} children
 * @returns {HTMLElement}
 */
export function createElement(tagName, attributes = {}, ...children) {
  const element = document.createElement(tagName);
  setAttributes(element, attributes);
  appendChildren(element, children);
  return element;
}

/**
 * Create an SVG element.
 * @param {string} tagName
 * @param {Object} [attributes] As for `createElement`.
 * @param {...Content} children
 * @returns {SVGElement}
 */
export function createSvgElement(tagName, attributes = {}, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tagName);
  setAttributes(element, attributes);
  appendChildren(element, children);
  return element;
}

/**
 * Clone a <template>, remove each `data-if` element whose value is falsy or empty, and fill each `data-slot` element.
 * @param {string} templateId
 * @param {Object<string, Content|boolean>} [values] The value for each `data-if` and `data-slot` name.
 * @returns {DocumentFragment}
 */
export function renderTemplate(templateId, values = {}) {
  const fragment = document.getElementById(templateId).content.cloneNode(true);
  for (const element of fragment.querySelectorAll("[data-if]")) {
    const value = values[element.dataset.if];
    if (!value || value.length === 0) element.remove();
  }
  for (const element of fragment.querySelectorAll("[data-slot]")) {
    appendChildren(element, [values[element.dataset.slot]]);
  }
  return fragment;
}

/**
 * Create a button that submits no form.
 * @param {string} label
 * @param {function(MouseEvent)} handleClick
 * @param {Object} [attributes] Additional attributes.
 * @returns {HTMLButtonElement}
 */
export function createButton(label, handleClick, attributes = {}) {
  return createElement("button", { type: "button", onclick: handleClick, ...attributes }, label);
}

/**
 * Create the right-aligned row of buttons below a table or plot.
 * @param {...Content} buttons
 * @returns {HTMLDivElement}
 */
export function createToolbar(...buttons) {
  return createElement("div", { class: "toolbar" }, buttons);
}

/**
 * Create a span of small grey text.
 * @param {...Content} children
 * @returns {HTMLSpanElement}
 */
export function createMutedText(...children) {
  return createElement("span", { class: "muted" }, children);
}

/**
 * Create a <bdi> element, so that right-to-left text does not reorder the surrounding line.
 * @param {string} text
 * @returns {HTMLElement}
 */
export function createIsolatedText(text) {
  return createElement("bdi", {}, text);
}

/**
 * Create the coloured circle that precedes the label of a class, cluster or legend entry.
 * @param {string} color A CSS colour.
 * @returns {HTMLSpanElement}
 */
export function createSwatch(color) {
  return createElement("span", { class: "swatch", style: `background: ${color}` });
}

/**
 * Insert a separator between consecutive nodes.
 * @param {Content[]} nodes
 * @param {string} separator
 * @returns {Content[]}
 */
export function joinNodes(nodes, separator) {
  return nodes.flatMap((node, index) => (index > 0 ? [separator, node] : [node]));
}
