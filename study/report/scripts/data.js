// Access to the report's data, which payloads.py encodes as named payloads. Each JSON payload is decoded on first use
// and then cached.

// `payloadSources` maps each payload name to an object whose `textContent` is the payload in base64.
const payloadSources = new Map();
for (const element of document.querySelectorAll("[data-payload]")) payloadSources.set(element.dataset.payload, element);
const payloadCache = new Map();

/**
 * Return whether the page or its examples file contains a payload.
 * @param {string} name
 * @returns {boolean}
 */
export function hasPayload(name) {
  return payloadSources.has(name);
}

/**
 * List the payload names that start with a prefix.
 * @param {string} prefix
 * @returns {string[]}
 */
export function listPayloadNames(prefix) {
  return [...payloadSources.keys()].filter((name) => name.startsWith(prefix));
}

/**
 * Return a payload's bytes as a data: URL.
 * @param {string} name
 * @param {string} mimeType
 * @returns {string}
 */
export function getPayloadUrl(name, mimeType) {
  return `data:${mimeType};base64,${payloadSources.get(name).textContent}`;
}

/**
 * Load a payload's bytes.
 * @param {string} name
 * @param {string} mimeType The type of the returned Blob.
 * @returns {Promise<Blob>}
 */
export async function loadPayloadBlob(name, mimeType) {
  const response = await fetch(getPayloadUrl(name, mimeType));
  return response.blob();
}

async function decodeJsonPayload(name) {
  const compressedBlob = await loadPayloadBlob(name, "application/gzip");
  const jsonStream = compressedBlob.stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(jsonStream).json();
}

/**
 * Load a payload of gzip-compressed JSON.
 * @param {string} name
 * @returns {Promise<*>} The parsed value. A missing payload gives `{}`, which is a table without rows.
 */
export function loadPayload(name) {
  if (!payloadCache.has(name)) {
    payloadCache.set(name, hasPayload(name) ? decodeJsonPayload(name) : Promise.resolve({}));
  }
  return payloadCache.get(name);
}

/**
 * Return one row of a table as an object.
 * @param {Object<string, Array>} table One array per column, which is how payloads store tables.
 * @param {number} rowIndex
 * @returns {Object}
 */
export function getRow(table, rowIndex) {
  const row = {};
  for (const columnName in table) row[columnName] = table[columnName][rowIndex];
  return row;
}

/**
 * Return all rows of a table as new objects.
 * @param {Object<string, Array>} table One array per column.
 * @returns {Object[]}
 */
export function getRows(table) {
  const firstColumn = Object.values(table)[0] ?? [];
  return firstColumn.map((_, rowIndex) => getRow(table, rowIndex));
}

/**
 * Return the sum of one property over all rows.
 * @param {Object[]} rows
 * @param {string} key The name of a numeric property.
 * @returns {number}
 */
export function sumBy(rows, key) {
  return rows.reduce((sum, row) => sum + row[key], 0);
}

/** The data that every view needs. `ReportData` in report_data.py documents its keys. */
export const reportData = await loadPayload("run");

// report-examples.js sets the global `srlexExamples`. Its payloads are ignored unless its `version` equals
// `reportData.examplesVersion`.
const examplesFile = globalThis.srlexExamples;

/** Whether this report's examples file is absent, or was written for another report. */
export const isExamplesFileMissing =
  reportData.examplesVersion !== null && examplesFile?.version !== reportData.examplesVersion;

if (examplesFile && !isExamplesFileMissing) {
  for (const [name, textContent] of Object.entries(examplesFile.parts)) payloadSources.set(name, { textContent });
}
