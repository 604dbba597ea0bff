"""Parse the corpus formats of `registry.CORPUS_FORMATS`, with one module for each reader.

A reader is a generator function `(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]`.
`text.records` defines the records. The entries that a reader adds to `counts` appear in the summary of ingest.
"""
