"""Find the files of a corpus, and read them as records for the tokenizer.

`discovery.find_sources` expands corpus arguments into `Source` objects. `splits.plan_split_groups` divides those into
`FileSplit` objects for parallel tasks. `reading.read_records` passes a split to the reader that
`registry.CORPUS_FORMATS` names for its format.
"""
