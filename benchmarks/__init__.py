"""Benchmarks of each stage against its baseline. Run them with `make bench`."""
