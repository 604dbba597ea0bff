"""Build one stage of a run: its settings, the run's lock, transactions, outdated results and Dask tasks."""
