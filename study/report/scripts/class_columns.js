// Columns and values that several views display for a class.

import { reportData, sumBy } from "data.js";
import { createClassLink, createWordLinks } from "links.js";

const CORPUS_TOKEN_COUNT = sumBy(reportData.classes, "tokens");

/** The first column of a table of classes: a link with the class's id and name. */
export const CLASS_COLUMN = {
  heading: "Class",
  getValue: (wordClass) => wordClass.class,
  renderCell: (wordClass) => createClassLink(wordClass.class, 0),
};

/**
 * Create the column of a class's most frequent words.
 * @param {number} displayedWordCount The number of words to display. The download has all words in `frequent`.
 * @returns {import("tables.js").Column}
 */
export function createFrequentWordsColumn(displayedWordCount) {
  return {
    heading: "Most frequent words",
    getValue: (wordClass) => wordClass.frequent.join(" "),
    renderCell: (wordClass) => createWordLinks(wordClass.frequent.slice(0, displayedWordCount)),
  };
}

/**
 * Return the fraction of the corpus's tokens that belong to a class.
 * @param {Object} wordClass An element of `reportData.classes`.
 * @returns {number}
 */
export function getCorpusFraction(wordClass) {
  return wordClass.tokens / CORPUS_TOKEN_COUNT;
}
