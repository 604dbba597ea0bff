"""Convert the %mor tier of a CHAT transcript to universal tags, from the categories of the MOR program or of UD."""

import functools
import re
from collections.abc import Sequence

from ....store.word_types import UNIVERSAL_TAGS, UNK

# The four `*_COUNTER` constants are keys of `counts` in the summary of the ingest stage.
MOR_ALIGNED_COUNTER = "utterances_tagged_by_their_%mor_tier"
MOR_UNALIGNED_COUNTER = "utterances_whose_%mor_tier_does_not_align"
_MISSING_TIER_COUNTER = "utterances_without_a_%mor_tier"
_UNKNOWN_CATEGORY_COUNTER = "words_without_a_known_%mor_category"

PUNCTUATION = frozenset(".,?!;")
# The tags of `UNK` and punctuation tokens, which `align_tier_tags` does not align with items of the %mor tier.
_FIXED_TAGS = {UNK: "", **dict.fromkeys(PUNCTUATION, "PUNCT")}

# Maps each universal tag to its %mor categories. A category is looked up by its longest listed prefix: n:prop has an
# entry, and n:pt uses the entry for n. The Batchalign tagger uses a word's special form marker as its category, so
# woof@o has the category o.
_CATEGORIES_BY_TAG = {
    "NOUN": "n l k",
    "PROPN": "n:prop",
    "VERB": "v n:gerund ger",
    "AUX": "mod cop v:cop v:aux v:mod",
    "ADV": "post",
    "ADP": "prep",
    "DET": "art qn",
    "NUM": "det:num",
    "PRON": "pro rel det:poss",
    "CCONJ": "coord conj:coo",
    "SCONJ": "conj comp",
    "PART": "inf neg poss ptl",
    "INTJ": "co int on fil o i",
    "X": "bab chi fam neo wplay sing meta phon test uni unk l2 b c d f p q si sl t u wp",
}
_TAGS_BY_CATEGORY = {
    **{tag.lower(): tag for tag in UNIVERSAL_TAGS},
    **{category: tag for tag, categories in _CATEGORIES_BY_TAG.items() for category in categories.split()},
}
# Matches a %mor item for punctuation, for an omitted word or for untranscribed speech.
_NON_WORD_ITEM = re.compile(r"(?:cm|beg|end|bq2?|eq2?|punct)\||0|unk\|(?:xxx|yyy|www)$")
_INFLECTION_SUFFIX = re.compile("[-&][A-Z]{3}")
# Matches the elided proclitics at the start of a word. Each ends in an apostrophe, and either precedes a vowel or h, as
# in l'eau and qu'il, or is a single consonant, as in j'te.
_ELIDED_PROCLITICS = re.compile(
    r"(?:[^\W\d_]+['’](?=[aeiouyhàâéèêìíîòóôùúûœ]|\w['’])|[b-df-hj-np-tv-z]['’](?=\w\w))+", re.IGNORECASE
)
_APOSTROPHE = re.compile("['’]")
_CONTENT_TAGS = ("NOUN", "PROPN", "VERB", "ADJ", "NUM")
_PROCLITIC_TAGS = ("ADP", "DET", "CCONJ", "SCONJ")


@functools.lru_cache(1 << 16)
def get_universal_tag(item: str, word: str = "") -> str | None:
    """Convert one item of a %mor tier to a universal tag. A word with clitics gets the tag of its host.

    Args:
        item: An item such as `pro:sub|she~v:cop|be&3S`.
        word: The item's form on the main tier, which shows whether its first component is a proclitic.

    Returns:
        The tag, or "" if the category is unknown or ambiguous, or None if the item is not a word.
    """
    if "|" not in item or _NON_WORD_ITEM.match(item):
        return None
    # MOR joins the analyses that it could not disambiguate with `^`.
    tags = {_get_host_tag(analysis, word) for analysis in item.split("^") if "|" in analysis}
    return tags.pop() if len(tags) == 1 else ""


def _get_host_tag(analysis: str, word: str) -> str:
    """Return the tag of the component of `analysis` that is not a clitic.

    MOR writes `$` after a proclitic and `~` before an enclitic. Batchalign joins both kinds with `~`.
    """
    components = analysis.rpartition("$")[2].split("~")
    tags = [_get_component_tag(component) for component in components]
    if "$" in analysis or tags[0] in _CONTENT_TAGS:
        return tags[0]
    host_index = 0
    if proclitics_match := _ELIDED_PROCLITICS.match(word):
        proclitic_count = len(_APOSTROPHE.findall(proclitics_match[0]))
        host_index = min(proclitic_count, len(tags) - 1)
    elif _APOSTROPHE.search(word):
        return tags[0]
    # Skip the components with `_PROCLITIC_TAGS` if a content word follows them. An article or a preposition may be a
    # proclitic without an apostrophe directly after it, such as the preposition in dell'acqua.
    next_tag = next((tag for tag in tags[host_index:] if tag not in _PROCLITIC_TAGS), "")
    return next_tag if next_tag in _CONTENT_TAGS else tags[host_index]


def _get_component_tag(component: str) -> str:
    """Return the tag of a single `category|stem`, or "" if the category is unknown."""
    prefixed_category, _, stem = component.partition("|")
    category_levels = prefixed_category.rpartition("#")[2].lower().split(":")
    if category_levels[0] in ("part", "inf") and _INFLECTION_SUFFIX.search(stem):
        # In MOR, the categories "part" and "inf" with an inflection suffix are participles and infinitives. The
        # particles of Universal Dependencies and the English "to" use the same categories, but have no suffix.
        return "VERB"
    for level_count in range(len(category_levels), 0, -1):
        category = ":".join(category_levels[:level_count])
        if category in _TAGS_BY_CATEGORY:
            return _TAGS_BY_CATEGORY[category]
    return ""


def align_tier_tags(words: Sequence[str], tier: str | None) -> tuple[list[str] | None, tuple[str, ...]]:
    """Assign the items of a %mor tier to the words of its utterance.

    Punctuation and untranscribed speech are not aligned, because only some tiers have items for them.

    Args:
        words: The utterance's tokens, without markup.
        tier: The text of the %mor tier, or None if the utterance has none.

    Returns:
        The `tags` and the `counter_names` of the utterance's `Sentence`. The tags are None unless the tier has exactly
        one item for each word.
    """
    if tier is None:
        return None, (_MISSING_TIER_COUNTER,)
    items = [item for item in tier.split() if get_universal_tag(item) is not None]
    spoken_words = [word for word in words if word not in _FIXED_TAGS]
    if len(items) != len(spoken_words):
        return None, (MOR_UNALIGNED_COUNTER,)
    spoken_tags = [get_universal_tag(item, word) or "" for item, word in zip(items, spoken_words, strict=True)]
    remaining_tags = iter(spoken_tags)
    tags = [_FIXED_TAGS[word] if word in _FIXED_TAGS else next(remaining_tags) for word in words]
    unknown_category_counters = (_UNKNOWN_CATEGORY_COUNTER,) * spoken_tags.count("")
    return tags, (MOR_ALIGNED_COUNTER, *unknown_category_counters)
