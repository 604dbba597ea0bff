// Prefix search and fuzzy search over the common words.

import { commonWordEntries } from "lexicon.js";

const MAX_RESULT_COUNT = 8;
// The maximum edit distance is one edit per CHARACTERS_PER_EDIT characters of the query, so a short query requires a
// closer match.
const CHARACTERS_PER_EDIT = 3;

// `foldedWords` caches the result of `foldWord` for each of `commonWordEntries`. The first `findSimilarSpellings` call
// computes it.
let foldedWords;

/**
 * Find the common words that start with a prefix, excluding the prefix itself.
 * @param {string} prefix Normalised text.
 * @returns {import("lexicon.js").WordEntry[]} The first MAX_RESULT_COUNT matches in id order.
 */
export function findCompletions(prefix) {
  const matches = commonWordEntries.filter(({ word }) => word !== prefix && word.startsWith(prefix));
  return matches.slice(0, MAX_RESULT_COUNT);
}

// Lowercase `word` and remove its diacritics. NFKD normalisation also decomposes Korean syllables into their letters.
function foldWord(word) {
  return word.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");
}

// Return the number of insertions, deletions, substitutions and adjacent transpositions that turn `source` into
// `target` (the optimal string alignment distance), or Infinity if it exceeds `maxDistance`.
function computeEditDistance(source, target, maxDistance) {
  if (Math.abs(source.length - target.length) > maxDistance) return Infinity;
  let secondPreviousRow = [];
  let previousRow = Array.from({ length: target.length + 1 }, (_, index) => index);
  for (let i = 1; i <= source.length; i++) {
    const row = [i];
    for (let j = 1; j <= target.length; j++) {
      const isTransposition = i > 1 && j > 1 && source[i - 1] === target[j - 2] && source[i - 2] === target[j - 1];
      const transpositionCost = isTransposition ? secondPreviousRow[j - 2] + 1 : Infinity;
      const substitutionCost = previousRow[j - 1] + (source[i - 1] === target[j - 1] ? 0 : 1);
      row[j] = Math.min(substitutionCost, previousRow[j] + 1, row[j - 1] + 1, transpositionCost);
    }
    if (Math.min(...row) > maxDistance) return Infinity;
    secondPreviousRow = previousRow;
    previousRow = row;
  }
  const distance = previousRow.at(-1);
  return distance > maxDistance ? Infinity : distance;
}

/**
 * Find the common words within an edit distance of a query, ignoring letter case and diacritics.
 * @param {string} query Normalised text. It is excluded from the result.
 * @param {number} [maxEditDistance] The upper limit, which CHARACTERS_PER_EDIT lowers for a short query.
 * @returns {import("lexicon.js").WordEntry[]} At most MAX_RESULT_COUNT entries, by distance and then by frequency.
 */
export function findSimilarSpellings(query, maxEditDistance = 2) {
  foldedWords ??= commonWordEntries.map((entry) => foldWord(entry.word));
  const foldedQuery = foldWord(query);
  const maxDistance = Math.min(Math.floor(foldedQuery.length / CHARACTERS_PER_EDIT), maxEditDistance);
  const matches = [];
  for (const [index, entry] of commonWordEntries.entries()) {
    const distance = computeEditDistance(foldedQuery, foldedWords[index], maxDistance);
    if (distance <= maxDistance && entry.word !== query) matches.push({ entry, distance });
  }
  matches.sort((first, second) => first.distance - second.distance);
  return matches.slice(0, MAX_RESULT_COUNT).map((match) => match.entry);
}
