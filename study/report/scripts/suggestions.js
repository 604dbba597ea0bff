// Suggestions for a query that is rare or absent: similar spellings, completions, and its split into several tokens.

import { createMutedText, renderTemplate } from "dom.js";
import { createExampleTable, findPhraseExamples } from "examples.js";
import { findEntry } from "lexicon.js";
import { createClassLink, createWordLink, createWordLinks } from "links.js";
import { listSpellingVariants } from "normalization.js";
import { splitIntoTokens } from "segmentation.js";
import { createNumberColumn, createTable } from "tables.js";
import { findCompletions, findSimilarSpellings } from "word_search.js";

const MAX_PHRASE_TOKEN_COUNT = 20;
const MAX_SPELLINGS_PER_TOKEN = 3;
// A similar spelling is suggested only if its corpus count exceeds MIN_COUNT_RATIO times the count of the query.
const MIN_COUNT_RATIO = 10;

async function findEntryOrPlaceholder(word) {
  const entry = await findEntry(listSpellingVariants(word));
  return entry ?? { word, count: 0, class: null };
}

// Render a link to the class of `entry` if the token occurs in the corpus. Otherwise render links to similar spellings.
function renderTokenDetails(entry) {
  if (entry.count) return entry.class !== null && createClassLink(entry.class);
  const similarEntries = findSimilarSpellings(entry.word).slice(0, MAX_SPELLINGS_PER_TOKEN);
  return similarEntries.length > 0 && [createMutedText("Similar spellings: "), createWordLinks(similarEntries)];
}

async function createTokenTable(query, tokens) {
  const entries = await Promise.all(tokens.map(findEntryOrPlaceholder));
  return createTable(`${query}-tokens`, entries, [
    { heading: "Token", getValue: (entry) => entry.word, renderCell: createWordLink },
    createNumberColumn("Count", "count"),
    { heading: "Class", getValue: (entry) => entry.class, renderCell: renderTokenDetails },
  ]);
}

// Split `query` into tokens and find examples of the token sequence. A word can be the concatenation of two other words
// by coincidence, so a split that requires `allowWordPair` counts as a phrase only if an example contains the pair.
async function parsePhrase(query) {
  const strictTokens = splitIntoTokens(query, { allowWordPair: false });
  const hasStrictSplit = strictTokens.length > 1;
  const allTokens = hasStrictSplit ? strictTokens : splitIntoTokens(query, { allowWordPair: true });
  const tokens = allTokens.slice(0, MAX_PHRASE_TOKEN_COUNT);
  const examples = tokens.length > 1 ? await findPhraseExamples(tokens) : [];
  return { tokens, examples, isPhrase: hasStrictSplit || examples.length > 0 };
}

/**
 * Render the suggestions for a query.
 * @param {string} query The normalised text.
 * @param {number} queryCount The corpus count of `query` as a single token.
 * @returns {Promise<{suggestions: DocumentFragment, isPhrase: boolean}>} `isPhrase` is true if it has several tokens.
 */
export async function renderSuggestions(query, queryCount) {
  const { tokens, examples, isPhrase } = await parsePhrase(query);
  const maxEditDistance = queryCount > 0 ? 1 : 2;
  const similarEntries = findSimilarSpellings(query, maxEditDistance);
  const frequentEntries = similarEntries.filter((entry) => entry.count > MIN_COUNT_RATIO * queryCount);
  const tokenTable = isPhrase ? await createTokenTable(query, tokens) : null;
  const suggestions = renderTemplate("suggestions", {
    similarSpellings: createWordLinks(frequentEntries),
    prefixMatches: queryCount === 0 && createWordLinks(findCompletions(query)),
    tokenTable,
    exampleTable: createExampleTable(query, examples),
  });
  return { suggestions, isPhrase };
}
