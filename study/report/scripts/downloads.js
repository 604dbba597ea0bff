// Downloads of CSV tables, images and other files.

import { reportData } from "data.js";
import { createElement } from "dom.js";

// The patterns are Python regular expressions. Replace the escape "\-" with "\x2d", because JavaScript's "u" flag
// rejects "\-" outside a character class.
const { autoConversionPattern, safeIntegerPattern } = reportData.spreadsheetPatterns;
const AUTO_CONVERSION_PATTERN = new RegExp(autoConversionPattern.replaceAll("\\-", "\\x2d"), "iu");
const SAFE_INTEGER_PATTERN = new RegExp(safeIntegerPattern);

const BYTE_ORDER_MARK = "\ufeff";
const MAX_FILE_NAME_LENGTH = 60;
const OBJECT_URL_LIFETIME_MS = 60_000;
// Browsers reject a canvas whose width or height exceeds about MAX_CANVAS_SIZE pixels.
const MAX_CANVAS_SIZE = 16_000;

function sanitizeFileName(fileName) {
  const hyphenatedName = fileName.replace(/[^\p{L}\p{M}\p{N}.]+/gu, "-");
  return hyphenatedName.replace(/^[-.]+|[-.]+$/g, "").slice(0, MAX_FILE_NAME_LENGTH);
}

/**
 * Download a Blob as CORPUS-NAME.EXTENSION, where CORPUS is `reportData.fileNamePrefix`.
 * @param {string} fileName Any text. It is sanitised and truncated to give NAME.
 * @param {string} extension Without a leading dot.
 * @param {Blob} blob
 */
export function downloadBlob(fileName, extension, blob) {
  const objectUrl = URL.createObjectURL(blob);
  const fullName = `${reportData.fileNamePrefix}-${sanitizeFileName(fileName)}.${extension}`;
  createElement("a", { href: objectUrl, download: fullName }).click();
  setTimeout(() => URL.revokeObjectURL(objectUrl), OBJECT_URL_LIFETIME_MS);
}

// Quote a string cell. As in srlex's Python CSV writer, prefix a tab to a word such as =sum or 007, so that
// spreadsheets do not convert it to a formula, number or date.
function formatCsvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const shouldEscape = AUTO_CONVERSION_PATTERN.test(value) && !SAFE_INTEGER_PATTERN.test(value);
  const prefix = shouldEscape ? "\t" : "";
  return `"${prefix}${value.replaceAll('"', '""')}"`;
}

/**
 * Download a table as UTF-8 CSV with a byte order mark.
 * @param {string} fileName As for `downloadBlob`.
 * @param {Array<Array<?(string|number)>>} rows The header, followed by the data rows.
 */
export function downloadCsv(fileName, rows) {
  const lines = rows.map((row) => `${row.map(formatCsvCell).join(",")}\n`);
  downloadBlob(fileName, "csv", new Blob([BYTE_ORDER_MARK, lines.join("")], { type: "text/csv" }));
}

/**
 * Rasterise an image and download it as PNG.
 * @param {string} fileName As for `downloadBlob`.
 * @param {string} imageUrl A data: URL.
 * @param {number} [scale] The magnification, which is reduced if the height would exceed MAX_CANVAS_SIZE.
 * @returns {Promise<void>}
 */
export async function downloadPng(fileName, imageUrl, scale = 1) {
  const image = createElement("img", { src: imageUrl });
  await image.decode();
  const effectiveScale = Math.min(scale, MAX_CANVAS_SIZE / image.naturalHeight);
  const canvas = new OffscreenCanvas(image.naturalWidth * effectiveScale, image.naturalHeight * effectiveScale);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  const blob = await canvas.convertToBlob();
  downloadBlob(fileName, "png", blob);
}
