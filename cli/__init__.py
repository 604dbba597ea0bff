"""The `srlex` command line: argument parsing, progress display and the printing of results."""
