"""Read and write the files outside a run directory: corpora, tables, settings files and CoNLL-U."""
