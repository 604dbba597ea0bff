// The container of every SVG plot. On the page, a plot is drawn at the width of its element. For a download, it is
// drawn at EXPORT_WIDTH, and the image includes the title and legend.

import { createButton, createElement, createSvgElement, createSwatch, createToolbar } from "dom.js";
import { downloadBlob, downloadPng } from "downloads.js";
import { createGroupLink } from "links.js";
import { drawText, FONT_FAMILY, FONT_SIZE, measureTextWidth, truncateText } from "plot_labels.js";

/**
 * @typedef {Object} LegendEntry
 * @property {string} color
 * @property {string} label
 * @property {string} [href] Makes the entry a link on the page.
 */

/**
 * @typedef {Object} PlotDefinition
 * @property {string} fileName The name of the plot's downloads.
 * @property {function(): string} getTitle
 * @property {function(number): {height: number, elements: import("dom.js").Content}} drawContent Draws the plot for a
 *   width in pixels.
 * @property {function(): LegendEntry[]} [getLegend]
 * @property {string} [subtitle] A line below the title of a download.
 * @property {HTMLElement[]} [buttons] Additional buttons for the toolbar.
 */

// EXPORT_WIDTH is 7.2 inches at 96 pixels per inch, which is the width of the matplotlib figures. A PNG download is
// magnified by PNG_SCALE, which gives 384 dots per inch.
const EXPORT_WIDTH = 691;
const PNG_SCALE = 4;
const LINE_HEIGHT = 17;
const TEXT_ATTRIBUTES = { "font-family": FONT_FAMILY, "font-size": FONT_SIZE, fill: "#1c1c1c" };
// INVALID_XML_PATTERN matches control characters, U+FFFE and U+FFFF. They are replaced in a downloaded plot, because
// XML forbids many of them even as character references.
const INVALID_XML_PATTERN = /[\p{Cc}\ufffe\uffff]/gu;

function renderLegendEntry({ color, label, href }) {
  return href ? createGroupLink(href, color, label) : createElement("span", {}, createSwatch(color), label);
}

function downloadPlotSvg(definition) {
  const blob = new Blob([serializePlot(definition)], { type: "image/svg+xml" });
  downloadBlob(definition.fileName, "svg", blob);
}

function downloadPlotPng(definition) {
  const imageUrl = `data:image/svg+xml,${encodeURIComponent(serializePlot(definition))}`;
  return downloadPng(definition.fileName, imageUrl, PNG_SCALE);
}

/**
 * Create a <figure> that contains an <svg>, a toolbar and a legend. It is empty until `refresh` is called, because
 * drawing needs the element's width.
 * @param {PlotDefinition} definition
 * @returns {HTMLElement} Its `redraw` method updates the <svg>, and `refresh` also updates the title and legend.
 */
export function createPlot(definition) {
  const { getTitle, drawContent, getLegend = () => [], buttons = [] } = definition;
  const svgElement = createSvgElement("svg", { role: "img", ...TEXT_ATTRIBUTES });
  const legendElement = createElement("div", { class: "legend" });
  const toolbar = createToolbar(
    createElement("span", {}, buttons),
    createButton("Save SVG", () => downloadPlotSvg(definition)),
    createButton("Save PNG", () => downloadPlotPng(definition)),
  );
  const figure = createElement("figure", { class: "plot", "data-refreshable": "" }, svgElement, toolbar, legendElement);

  figure.redraw = () => {
    const { height, elements } = drawContent(figure.clientWidth);
    svgElement.setAttribute("viewBox", `0 0 ${figure.clientWidth} ${height}`);
    svgElement.replaceChildren(createSvgElement("g", {}, elements));
  };
  figure.refresh = () => {
    svgElement.setAttribute("aria-label", getTitle());
    legendElement.replaceChildren(...getLegend().map(renderLegendEntry));
    figure.redraw();
  };
  return figure;
}

/**
 * Create a link inside a plot. It is excluded from the tab order, because a table has the same link.
 * @param {string} href
 * @param {...import("dom.js").Content} children
 * @returns {SVGAElement}
 */
export function createPlotLink(href, ...children) {
  return createSvgElement("a", { href, tabindex: -1 }, children);
}

// Draw the legend of an exported image in column-major order, in as many columns as fit into EXPORT_WIDTH.
function drawLegend(entries) {
  const maxLabelWidth = Math.max(...entries.map(({ label }) => measureTextWidth(label)));
  const entryWidth = Math.min(maxLabelWidth + 26, EXPORT_WIDTH / 2);
  const columnCount = Math.max(Math.floor(EXPORT_WIDTH / entryWidth), 1);
  const rowCount = Math.ceil(entries.length / columnCount);
  const elements = entries.map(({ color, label }, index) => {
    const columnIndex = Math.floor(index / rowCount);
    const rowIndex = index % rowCount;
    const x = (columnIndex * EXPORT_WIDTH) / columnCount + 7;
    const y = (rowIndex + 1) * LINE_HEIGHT;
    const marker = createSvgElement("circle", { cx: x, cy: y, r: 4.5, fill: color });
    return [marker, drawText(x + 9, y, truncateText(label, entryWidth - 20))];
  });
  return { height: (rowCount + 1) * LINE_HEIGHT, elements };
}

// Return the source of a standalone SVG file that stacks the title, subtitle, content and legend.
function serializePlot({ getTitle, subtitle, drawContent, getLegend = () => [] }) {
  const title = truncateText(getTitle(), EXPORT_WIDTH - 4, true);
  const sections = [{ height: 2 * LINE_HEIGHT, elements: drawText(2, LINE_HEIGHT, title, true) }];
  if (subtitle) sections.push({ height: LINE_HEIGHT, elements: drawText(2, LINE_HEIGHT / 2, subtitle) });
  sections.push(drawContent(EXPORT_WIDTH));
  sections.push(drawLegend(getLegend()));

  const sectionElements = [];
  let totalHeight = 0;
  for (const { height, elements } of sections) {
    sectionElements.push(createSvgElement("svg", { y: totalHeight, width: EXPORT_WIDTH, height }, elements));
    totalHeight += height;
  }
  const size = { width: EXPORT_WIDTH, height: totalHeight };
  const background = createSvgElement("rect", { ...size, fill: "white" });
  const rootAttributes = { ...size, viewBox: `0 0 ${EXPORT_WIDTH} ${totalHeight}`, ...TEXT_ATTRIBUTES };
  const root = createSvgElement("svg", rootAttributes, background, sectionElements);
  // Replace each <a> element with a <g> element, because links to URL fragments do not work outside the page.
  for (const link of root.querySelectorAll("a")) link.replaceWith(createSvgElement("g", {}, [...link.childNodes]));
  return new XMLSerializer().serializeToString(root).replace(INVALID_XML_PATTERN, "\ufffd");
}
