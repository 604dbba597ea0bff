// Lookup of words, their senses, and their ranked lists of neighbours, successors and associates.

import { getRow, getRows, listPayloadNames, loadPayload, reportData } from "data.js";

/**
 * @typedef {Object} WordEntry One word type.
 * @property {string} word
 * @property {number} count Its number of tokens in the corpus.
 * @property {?string} tag Its most frequent tag.
 * @property {?number} class Its class id, or null if the run has no classes.
 * @property {?number} confidence The confidence of that class.
 * @property {number} [id] Its index in `entriesById`. Rare words have none.
 */

const RARE_PAYLOAD_PREFIX = "rare-";

/** The entries of the SR vocabulary in id order, followed by the most frequent other words. */
export const entriesById = getRows(reportData.commonWords);
for (const [id, entry] of entriesById.entries()) entry.id = id;

/** `entriesById` without the special tokens, such as <eos>. */
export const commonWordEntries = entriesById.slice(reportData.firstWordId);

/** The elements of `entriesById` by their `word`. */
export const commonEntryByWord = new Map(entriesById.map((entry) => [entry.word, entry]));

// `sensesByWord` maps each word that has several senses to its senses. Words with one sense have no entry.
const sensesByWord = Map.groupBy(getRows(reportData.senses), (sense) => sense.word);

function compareByDescendingCount(first, second) {
  return second.count - first.count;
}

/**
 * Return whether a word has a row in the SR matrix.
 * @param {WordEntry} entry
 * @returns {boolean}
 */
export function isInVocabulary(entry) {
  return entry.id < reportData.vocabularySize;
}

/**
 * Return a word's senses, each with `word`, `sense`, `class`, `count` and `confidence`.
 * @param {WordEntry} entry
 * @returns {Object[]} For an unambiguous word, a copy of `entry` as sense 1.
 */
export function getSenses(entry) {
  return sensesByWord.get(entry.word) ?? [{ ...entry, sense: 1 }];
}

/**
 * Find the entry of the first matching spelling. The rare words are loaded only if no common word matches.
 * @param {string[]} spellings In order of preference.
 * @returns {Promise<?WordEntry>} Null if the report contains none of them.
 */
export async function findEntry(spellings) {
  const commonSpelling = spellings.find((spelling) => commonEntryByWord.has(spelling));
  if (commonSpelling !== undefined) return commonEntryByWord.get(commonSpelling);
  const payloadNames = listPayloadNames(RARE_PAYLOAD_PREFIX);
  const tables = await Promise.all(payloadNames.map(loadPayload));
  for (const spelling of spellings) {
    for (const [tableIndex, table] of tables.entries()) {
      const rowIndex = table.word.indexOf(spelling);
      if (rowIndex < 0) continue;
      // The payload name ends with the class id, or with "null" if the run has no classes.
      const classId = JSON.parse(payloadNames[tableIndex].slice(RARE_PAYLOAD_PREFIX.length));
      return { ...getRow(table, rowIndex), class: classId };
    }
  }
  return null;
}

/**
 * Load the common and rare words of a class.
 * @param {number} classId
 * @returns {Promise<WordEntry[]>} Most frequent first.
 */
export async function loadClassWords(classId) {
  const commonMembers = entriesById.filter((entry) => entry.class === classId);
  const rareTable = await loadPayload(`${RARE_PAYLOAD_PREFIX}${classId}`);
  return commonMembers.concat(getRows(rareTable)).sort(compareByDescendingCount);
}

/**
 * List the senses that belong to a class although their words belong to another class.
 * @param {number} classId
 * @returns {Object[]} Most frequent first.
 */
export function listSecondarySenses(classId) {
  const classSenses = [...sensesByWord.values()].flat().filter((sense) => sense.class === classId);
  const secondarySenses = classSenses.filter((sense) => commonEntryByWord.get(sense.word).class !== classId);
  return secondarySenses.sort(compareByDescendingCount);
}

/**
 * Load a word's neighbours, successors and associates.
 * @param {WordEntry} entry A word for which `isInVocabulary` is true.
 * @param {number} gamma An element of `reportData.gammas`.
 * @returns {Promise<Object<string, {entry: WordEntry, value: number}[]>>} The items with a positive value, by list
 *   name. "neighbours" is absent if the analysis stored no vectors for `gamma`.
 */
export async function loadRankedLists(entry, gamma) {
  const gammaIndex = reportData.gammas.indexOf(gamma);
  const blockIndex = Math.floor(entry.id / reportData.listBlockSize);
  const rowIndex = entry.id % reportData.listBlockSize;
  const block = await loadPayload(`lists-${gammaIndex}-${blockIndex}`);
  const rankedLists = {};
  for (const [listName, { ids, values }] of Object.entries(block)) {
    // `values` holds fixed-point integers, so dividing by `scale` restores the decimal values.
    const scale = 10 ** reportData.listDecimalCounts[listName];
    const items = ids[rowIndex].map((id, rank) => ({
      entry: entriesById[id],
      value: values[rowIndex][rank] / scale,
    }));
    rankedLists[listName] = items.filter((item) => item.value > 0);
  }
  return rankedLists;
}
