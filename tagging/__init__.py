"""From classes to tags: concordances, the user's annotations, and the tagger that is trained on them.

spaCy imports `spacy_component` through an entry point whenever it starts, so this file imports nothing.

The modules use these terms:

- A *sense id* identifies one sense of one word. The first sense of a word has the word's id, and the ids of further
  senses follow the last word id. A *sense number* is the 1-based index within a word that users see.
- A *form* is a token as it was written. A *form stream* is an array of indices into a list of forms, in which
  0 is the sequence boundary.
- An *out-of-vocabulary* (OOV) word is a word type that does not occur in the run's corpus.
- A *tag index* is an index into `ResolvedAnnotations.tags`.
"""
