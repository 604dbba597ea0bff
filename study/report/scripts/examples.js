// Loading, searching and rendering of the concordance examples.

import { getRows, listPayloadNames, loadPayload, reportData } from "data.js";
import { createElement, createMutedText } from "dom.js";
import { getSenses } from "lexicon.js";
import { lowercaseText, normalizeText } from "normalization.js";
import { createDownloadColumns, createTable } from "tables.js";

/**
 * @typedef {Object} Example One token with its context.
 * @property {string} left The preceding tokens, separated by spaces.
 * @property {string} word The token's surface form.
 * @property {string} right The following tokens.
 * @property {number} sense The token's sense number.
 * @property {number} token The token's index in the corpus.
 * @property {?string} source The name of its file.
 * @property {number} document The 1-based number of its document within that file.
 */

// The page displays at most MAX_EXAMPLE_COUNT examples of a class or of a phrase.
const MAX_EXAMPLE_COUNT = 12;

/**
 * Load the examples of all senses of a word.
 * @param {import("lexicon.js").WordEntry} entry
 * @returns {Promise<Example[]>} Empty for a rare word.
 */
export async function loadWordExamples(entry) {
  const blockIndex = Math.floor(entry.id / reportData.exampleBlockSize);
  const block = await loadPayload(`examples-${blockIndex}`);
  return getRows(block).filter((example) => example.id === entry.id);
}

// Load the examples of the senses of `entry` that belong to `classId`. Each example gets a `rank`, its 0-based priority
// among the examples of the word.
async function loadRankedExamples(entry, classId) {
  const classSenses = getSenses(entry).filter((sense) => sense.class === classId);
  const senseNumbers = new Set(classSenses.map((sense) => sense.sense));
  const wordExamples = await loadWordExamples(entry);
  const examples = wordExamples.filter((example) => senseNumbers.has(example.sense));
  // `examples` is in corpus order. Rotate the ranks by `entry.id`, so that the examples with rank 0 do not all come
  // from the start of the corpus.
  return examples.map((example, index) => ({ ...example, rank: (index + entry.id) % examples.length }));
}

/**
 * Select examples of a class in round-robin order over its most frequent words. A uniform sample of its tokens would
 * consist mostly of the first word.
 * @param {number} classId
 * @param {import("lexicon.js").WordEntry[]} entries The class's words, most frequent first.
 * @returns {Promise<Example[]>} At most MAX_EXAMPLE_COUNT examples.
 */
export async function loadClassExamples(classId, entries) {
  const frequentEntries = entries.slice(0, MAX_EXAMPLE_COUNT);
  const examplesPerWord = await Promise.all(frequentEntries.map((entry) => loadRankedExamples(entry, classId)));
  const examples = examplesPerWord.flat().sort((first, second) => first.rank - second.rank);
  return examples.slice(0, MAX_EXAMPLE_COUNT);
}

function isPhraseAtIndex(tokens, startIndex, phraseWords) {
  return phraseWords.every((word, offset) => normalizeText(tokens[startIndex + offset] ?? "") === word);
}

// Return a copy of `example` whose `word` is the phrase `phraseWords`, or null if `line` does not contain the phrase.
// `line` is the full text of the example.
function matchPhrase(example, line, phraseWords) {
  const tokens = line.trim().split(" ");
  const startIndex = tokens.findIndex((_, index) => isPhraseAtIndex(tokens, index, phraseWords));
  if (startIndex < 0) return null;
  const endIndex = startIndex + phraseWords.length;
  const leftTokenCount = example.left.split(" ").filter(Boolean).length;
  return {
    ...example,
    token: example.token + startIndex - leftTokenCount,
    left: tokens.slice(0, startIndex).join(" "),
    word: tokens.slice(startIndex, endIndex).join(" "),
    right: tokens.slice(endIndex).join(" "),
  };
}

/**
 * Search the examples of all words for a sequence of tokens.
 * @param {string[]} phraseWords The normalised tokens.
 * @returns {Promise<Example[]>} At most MAX_EXAMPLE_COUNT distinct occurrences, each with the phrase as its `word`.
 */
export async function findPhraseExamples(phraseWords) {
  const matchesByToken = new Map();
  const wordsByLength = phraseWords.toSorted((first, second) => second.length - first.length);
  const longestWord = lowercaseText(wordsByLength[0]);
  for (const payloadName of listPayloadNames("examples-")) {
    const block = await loadPayload(payloadName);
    for (const example of getRows(block)) {
      const line = `${example.left} ${example.word} ${example.right}`;
      // Searching for `longestWord` as a substring rejects most lines before the slower token comparison in
      // `matchPhrase`.
      if (!lowercaseText(line).includes(longestWord)) continue;
      const match = matchPhrase(example, line, phraseWords);
      if (!match) continue;
      matchesByToken.set(match.token, match);
      if (matchesByToken.size === MAX_EXAMPLE_COUNT) return [...matchesByToken.values()];
    }
  }
  return [...matchesByToken.values()];
}

/**
 * Render an example as one line with its word highlighted.
 * @param {Example} example
 * @returns {HTMLSpanElement}
 */
export function renderExample({ left, word, right }) {
  const highlightedWord = createElement("mark", {}, word);
  return createElement("span", { class: "example", dir: "auto" }, left, " ", highlightedWord, " ", right);
}

function renderSource({ source, document: documentNumber }) {
  if (!source) return null;
  return createMutedText(documentNumber > 1 ? `${source}, no. ${documentNumber}` : source);
}

/**
 * Create a table of examples and their sources.
 * @param {string} fileName The name of the download, without the suffix "-examples".
 * @param {Example[]} examples
 * @returns {?HTMLElement[]} Null if `examples` is empty.
 */
export function createExampleTable(fileName, examples) {
  if (examples.length === 0) return null;
  return createTable(`${fileName}-examples`, examples, [
    { heading: "Example", renderCell: renderExample },
    { heading: "Source", renderCell: renderSource, cssClass: "wide-screen-only source" },
    ...createDownloadColumns("left", "word", "right", "token", "source", "document"),
  ]);
}
