// Segmentation of a query into tokens with a unigram model of the corpus. The model reproduces splits such as "do" +
// "n't" in any language, without needing the tokenizer's rules.

import { sumBy } from "data.js";
import { commonEntryByWord, commonWordEntries } from "lexicon.js";

// A chunk longer than MAX_CHUNK_LENGTH characters is not segmented, because it is unlikely to be a word and
// segmentation takes quadratic time.
const MAX_CHUNK_LENGTH = 60;
// With `allowWordPair`, a chunk can be split into two words if each has at least MIN_PAIR_WORD_LENGTH characters.
const MIN_PAIR_WORD_LENGTH = 3;
const PUNCTUATION_PATTERN = /[^\p{L}\p{M}\p{N}]/gu;
const UNSPACED_SCRIPT_PATTERN = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;
const TOTAL_TOKEN_COUNT = sumBy(commonWordEntries, "count");

// Return the most probable sequence of common words that concatenates to `chunk`, or undefined if there is none.
function findBestSegmentation(chunk) {
  // `bestPrefixes[n]` holds the most probable segmentation of the first n characters of `chunk`. Its `cost` is the
  // negative log probability of that segmentation.
  const bestPrefixes = [{ cost: 0, tokens: [] }];
  for (let end = 1; end <= chunk.length; end++) {
    for (let start = 0; start < end; start++) {
      const prefix = bestPrefixes[start];
      const entry = prefix && commonEntryByWord.get(chunk.slice(start, end));
      if (!entry) continue;
      const cost = prefix.cost + Math.log(TOTAL_TOKEN_COUNT / entry.count);
      const bestCost = bestPrefixes[end]?.cost ?? Infinity;
      if (cost < bestCost) bestPrefixes[end] = { cost, tokens: [...prefix.tokens, entry.word] };
    }
  }
  return bestPrefixes[chunk.length]?.tokens;
}

// Return the tokens of `chunk`, or `[chunk]` if it has no acceptable segmentation. Almost any string can be split into
// single letters, so a segmentation is accepted only if it has at most two splits per punctuation character, if the
// script is written without spaces, or if it is a word pair and `allowWordPair` is set.
function segmentChunk(chunk, allowWordPair) {
  if (commonEntryByWord.has(chunk) || chunk.length > MAX_CHUNK_LENGTH) return [chunk];
  const tokens = findBestSegmentation(chunk);
  if (!tokens) return [chunk];
  const punctuationCount = chunk.match(PUNCTUATION_PATTERN)?.length ?? 0;
  const isSplitAtPunctuation = tokens.length <= 1 + 2 * punctuationCount;
  const isWordPair = tokens.length === 2 && tokens.every((token) => token.length >= MIN_PAIR_WORD_LENGTH);
  const isAccepted = isSplitAtPunctuation || UNSPACED_SCRIPT_PATTERN.test(chunk) || (allowWordPair && isWordPair);
  return isAccepted ? tokens : [chunk];
}

/**
 * Split text at its spaces, and segment each chunk that is not a common word.
 * @param {string} text Normalised text.
 * @param {{allowWordPair: boolean}} options Whether to accept two words without punctuation, as in "can" + "not".
 * @returns {string[]}
 */
export function splitIntoTokens(text, { allowWordPair }) {
  return text.split(" ").flatMap((chunk) => segmentChunk(chunk, allowWordPair));
}
