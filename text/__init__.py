"""Tokenisation: the language rules, and the one `Tokenizer` that ingest, tagging and surprisal all use.

The package exports nothing, so that `text.options` and `text.records` import without polars or spaCy.
"""
