// Links to words and classes, and their labels. A "group" is a class or a cluster.

import { getAnnotatedTag, getClassKey } from "annotations.js";
import { reportData } from "data.js";
import { createElement, createSwatch, joinNodes } from "dom.js";
import { isolateTextDirection } from "formatting.js";
import { buildFragment } from "router.js";

/**
 * Create a link to a word's view.
 * @param {{word: string}|string} entryOrWord
 * @returns {HTMLAnchorElement}
 */
export function createWordLink(entryOrWord) {
  const word = entryOrWord.word ?? entryOrWord;
  return createElement("a", { class: "word", dir: "auto", href: buildFragment({ word }) }, word);
}

/**
 * Create word links that are separated by spaces.
 * @param {Array<{word: string}|string>} entriesOrWords
 * @returns {import("dom.js").Content[]}
 */
export function createWordLinks(entriesOrWords) {
  return joinNodes(entriesOrWords.map(createWordLink), " ");
}

// Return the name that the user gave the class. Fall back to its most frequent tag, or to "" if it has no tags.
function getClassName(classId) {
  const mostFrequentTag = reportData.classes[classId].tags.tag[0];
  return getAnnotatedTag(getClassKey(classId)) || mostFrequentTag || "";
}

/**
 * Format the label of a class or cluster, as in "4 NOUN: year time people".
 * @param {number} groupId
 * @param {?string} name Omitted if it is null or empty.
 * @param {string[]} words May be empty.
 * @returns {string}
 */
export function formatGroupLabel(groupId, name, words) {
  const title = name ? `${groupId} ${isolateTextDirection(name)}` : String(groupId);
  if (words.length === 0) return title;
  return `${title}: ${words.map(isolateTextDirection).join(" ")}`;
}

/**
 * Format a class's label with its current name.
 * @param {number} classId
 * @param {number} [wordCount] The number of its most frequent words to include.
 * @returns {string}
 */
export function formatClassLabel(classId, wordCount = 3) {
  const words = reportData.classes[classId].frequent.slice(0, wordCount);
  return formatGroupLabel(classId, getClassName(classId), words);
}

/**
 * Build the URL fragment of a class's view.
 * @param {number} classId
 * @returns {string}
 */
export function buildClassFragment(classId) {
  return buildFragment({ class: classId });
}

/**
 * Create a class label that updates when the user renames the class.
 * @param {number} classId
 * @param {number} [wordCount] As for `formatClassLabel`.
 * @returns {HTMLSpanElement}
 */
export function createLiveClassLabel(classId, wordCount) {
  const label = createElement("span", { "data-refreshable": "" });
  label.refresh = () => {
    label.textContent = formatClassLabel(classId, wordCount);
  };
  label.refresh();
  return label;
}

/**
 * Create a link that starts with a colour swatch.
 * @param {string} href
 * @param {string} color
 * @param {import("dom.js").Content} label
 * @returns {HTMLAnchorElement}
 */
export function createGroupLink(href, color, label) {
  return createElement("a", { class: "group", href }, createSwatch(color), label);
}

/**
 * Create a link to a class, with its colour swatch and a label that updates when the class is renamed.
 * @param {number} classId
 * @param {number} [wordCount] As for `formatClassLabel`.
 * @returns {HTMLAnchorElement}
 */
export function createClassLink(classId, wordCount) {
  const label = createLiveClassLabel(classId, wordCount);
  return createGroupLink(buildClassFragment(classId), reportData.classes[classId].color, label);
}
