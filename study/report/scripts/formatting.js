// Formatting of numbers and of bidirectional text.

const RIGHT_TO_LEFT_PATTERN = /[\u0590-\u08ff]/;
const FIRST_STRONG_ISOLATE = "\u2068";
const POP_DIRECTIONAL_ISOLATE = "\u2069";

/**
 * Format an integer with thousands separators, as in "12,345".
 * @param {number} value
 * @returns {string}
 */
export function formatInteger(value) {
  return value.toLocaleString("en");
}

/**
 * Format a count with its noun, as in "1 token" and "2 tokens".
 * @param {number} count
 * @param {string} singularNoun A noun whose plural ends in "s".
 * @returns {string}
 */
export function formatQuantity(count, singularNoun) {
  const suffix = count === 1 ? "" : "s";
  return `${formatInteger(count)} ${singularNoun}${suffix}`;
}

/**
 * Format a number with a fixed number of decimals.
 * @param {?number} value Null gives a dash.
 * @param {number} decimalCount
 * @returns {string}
 */
export function formatDecimal(value, decimalCount) {
  if (value === null) return "–";
  // Round before formatting to avoid "-0.000": rounding turns -0.0002 into -0, which toFixed formats without a sign.
  const roundedValue = Number(value.toFixed(decimalCount));
  return roundedValue.toFixed(decimalCount);
}

/**
 * Format a fraction as a percentage, with one decimal below 10%.
 * @param {number} fraction
 * @returns {string} "<0.1%" for a positive fraction that would round to zero.
 */
export function formatPercent(fraction) {
  if (fraction > 0 && fraction < 0.0005) return "<0.1%";
  const decimalCount = fraction < 0.0995 ? 1 : 0;
  return `${formatDecimal(100 * fraction, decimalCount)}%`;
}

/**
 * Wrap right-to-left text in Unicode isolates, so that it does not reorder a left-to-right string that contains it.
 * @param {string} text
 * @returns {string} The wrapped text, or `text` unchanged if it has no right-to-left character.
 */
export function isolateTextDirection(text) {
  return RIGHT_TO_LEFT_PATTERN.test(text) ? `${FIRST_STRONG_ISOLATE}${text}${POP_DIRECTIONAL_ISOLATE}` : text;
}
