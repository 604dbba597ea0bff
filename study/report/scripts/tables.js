// Tables and word lists, each with a button that downloads it as CSV.

import { createButton, createElement, createMutedText, createToolbar } from "dom.js";
import { downloadCsv } from "downloads.js";
import { formatInteger } from "formatting.js";
import { createWordLink } from "links.js";

/**
 * @typedef {Object} Column
 * @property {string} heading The header on the page and in the download.
 * @property {function(Object): import("dom.js").Content} [renderCell] Without it, the page omits the column.
 * @property {?function(Object): ?(string|number)} [getValue] Without it, the download omits the column.
 * @property {string} [cssClass] The class attribute of the column's cells.
 */

// A class can have 100,000 words, so a word list initially displays only INITIAL_WORD_COUNT links. Each click on "Show
// more" multiplies the link count by GROWTH_FACTOR, but adds at most MAX_ADDED_WORD_COUNT links.
const INITIAL_WORD_COUNT = 200;
const GROWTH_FACTOR = 10;
const MAX_ADDED_WORD_COUNT = 10_000;
const SIBLING_PROPERTY_BY_KEY = { ArrowRight: "nextElementSibling", ArrowLeft: "previousElementSibling" };

function createHeaderRow(columns) {
  const cells = columns.map(({ heading, cssClass }) => createElement("th", { class: cssClass, scope: "col" }, heading));
  return createElement("tr", {}, cells);
}

function createBodyRow(row, columns) {
  const cells = columns.map(({ renderCell, cssClass }) => createElement("td", { class: cssClass }, renderCell(row)));
  return createElement("tr", {}, cells);
}

/**
 * Create a horizontally scrollable table, followed by its download button.
 * @param {string} fileName The name of the download.
 * @param {Object[]} rows
 * @param {Column[]} columns
 * @returns {HTMLElement[]}
 */
export function createTable(fileName, rows, columns) {
  const visibleColumns = columns.filter((column) => column.renderCell);
  const header = createElement("thead", {}, createHeaderRow(visibleColumns));
  const bodyRows = rows.map((row) => createBodyRow(row, visibleColumns));
  const table = createElement("table", {}, header, createElement("tbody", {}, bodyRows));
  const toolbar = createToolbar(createDownloadButton(fileName, rows, columns));
  return [createElement("div", { class: "scroll-container" }, table), toolbar];
}

/**
 * Create a button that downloads rows as CSV. The cells are computed on each click, so annotations are current.
 * @param {string} fileName The name of the download.
 * @param {Object[]} rows
 * @param {Column[]} columns
 * @param {string} [label]
 * @returns {HTMLButtonElement}
 */
export function createDownloadButton(fileName, rows, columns, label = "Save table") {
  const downloadColumns = columns.filter((column) => column.getValue);
  const header = downloadColumns.map((column) => column.heading);
  const getCells = (row) => downloadColumns.map((column) => column.getValue(row));
  return createButton(label, () => downloadCsv(fileName, [header, ...rows.map(getCells)]));
}

/**
 * Create columns that appear only in the download.
 * @param {...string} keys The row properties to export, which are also the headings.
 * @returns {Column[]}
 */
export function createDownloadColumns(...keys) {
  return keys.map((key) => ({ heading: key, getValue: (row) => row[key] }));
}

/**
 * Create a right-aligned numeric column. The download has the unformatted values.
 * @param {string} heading
 * @param {string} key The row property.
 * @param {function(?number): string} [formatValue] Receives null for a missing value.
 * @param {string} [cssClass] An additional class for the cells.
 * @returns {Column}
 */
export function createNumberColumn(heading, key, formatValue = formatInteger, cssClass = "") {
  return {
    heading,
    getValue: (row) => row[key],
    renderCell: (row) => formatValue(row[key] ?? null),
    cssClass: `number ${cssClass}`,
  };
}

// Move the focus within a word list on the left and right arrow keys, because only the first link is in the tab order.
function handleWordListKeyDown(event) {
  if (event.altKey || event.metaKey) return;
  const sibling = event.target[SIBLING_PROPERTY_BY_KEY[event.key]];
  if (!sibling) return;
  event.preventDefault();
  sibling.focus();
}

function computeNextWordCount(currentCount) {
  if (currentCount === 0) return INITIAL_WORD_COUNT;
  return Math.min(currentCount * GROWTH_FACTOR, currentCount + MAX_ADDED_WORD_COUNT);
}

/**
 * Create an expandable list of word links, followed by its toolbar. The download always has all entries.
 * @param {string} fileName The name of the download.
 * @param {Array<{word: string}>} entries
 * @param {string[]} downloadKeys The properties of an entry that become columns of the download.
 * @returns {HTMLElement[]}
 */
export function createWordList(fileName, entries, downloadKeys) {
  const list = createElement("p", { class: "words", onkeydown: handleWordListKeyDown });
  const expandButton = createButton("", () => {
    const addedLinks = appendNextLinks();
    addedLinks[0].focus();
  });
  const appendNextLinks = () => {
    const startIndex = list.childElementCount;
    const links = entries.slice(startIndex, computeNextWordCount(startIndex)).map(createWordLink);
    const untabbableLinks = startIndex === 0 ? links.slice(1) : links;
    for (const link of untabbableLinks) link.tabIndex = -1;
    list.append(...links.flatMap((link) => [link, " "]));
    const remainingCount = entries.length - list.childElementCount;
    expandButton.textContent = `Show more (${formatInteger(remainingCount)} remaining)`;
    expandButton.hidden = remainingCount === 0;
    return links;
  };
  appendNextLinks();
  const downloadButton = createDownloadButton(fileName, entries, createDownloadColumns(...downloadKeys), "Save words");
  return [list, createToolbar(expandButton, downloadButton)];
}

/**
 * Create a column that displays a property as plain text.
 * @param {string} heading
 * @param {string} key The name of the property.
 * @returns {Column}
 */
export function createTextColumn(heading, key) {
  return { heading, getValue: (row) => row[key], renderCell: (row) => row[key] };
}

/**
 * Create a column of links to classes or clusters. A row with an `otherLabel` displays that text instead of a link.
 * @param {string} heading
 * @param {string} key The name of the property that identifies the row's class or cluster.
 * @param {function(*): string} formatLabel Converts the property's value to the text in the download.
 * @param {function(*): import("dom.js").Content} createLink Converts the property's value to the link on the page.
 * @returns {Column}
 */
export function createGroupColumn(heading, key, formatLabel, createLink) {
  return {
    heading,
    getValue: (row) => row.otherLabel ?? formatLabel(row[key]),
    renderCell: (row) => (row.otherLabel ? createMutedText(row.otherLabel) : createLink(row[key])),
  };
}
