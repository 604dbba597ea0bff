// Normalisation of search queries, by the rules that the ingest stage applied to the corpus.

import { reportData } from "data.js";

const { language, lowercase, invisiblePattern, replacements } = reportData.normalization;
const INVISIBLE_PATTERN = new RegExp(invisiblePattern, "gu");
// Use the locale "tr" for Turkish and Azerbaijani, in which the lowercase form of "I" is the dotless "ı".
const LOWERCASE_LOCALE = ["tr", "az"].includes(language) ? "tr" : "en";

/**
 * Lowercase text by the rules of the corpus's language.
 * @param {string} text
 * @returns {string} The lowercase text in NFC.
 */
export function lowercaseText(text) {
  return text.toLocaleLowerCase(LOWERCASE_LOCALE).normalize("NFC");
}

/**
 * Convert text to the corpus's spelling: NFC without invisible characters, lowercased if the corpus was.
 * @param {string} text
 * @returns {string} The text with single spaces and without surrounding whitespace.
 */
export function normalizeText(text) {
  const visibleText = text.replace(INVISIBLE_PATTERN, "").normalize("NFC");
  const characters = Array.from(visibleText, (character) => replacements[character.codePointAt()] ?? character);
  const trimmedText = characters.join("").replace(/\s+/g, " ").trim();
  return lowercase ? lowercaseText(trimmedText) : trimmedText;
}

/**
 * List the distinct spellings under which to look up text, most likely first.
 * @param {string} text
 * @returns {string[]} The text itself, its normalised form, and that form after NFKC, which replaces ligatures and
 *   full-width or half-width characters.
 */
export function listSpellingVariants(text) {
  return [...new Set([text, normalizeText(text), normalizeText(text.normalize("NFKC"))])];
}
