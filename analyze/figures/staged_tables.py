"""Read access to the tables that a running analysis has staged but not yet committed to the run directory."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from ...runner.staging import StagingArea
from ...store.run import Run
from ...store.serialization import Array, deserialize_table
from ..settings import AnalyzeSettings
from ..word_sets import WordSet


@dataclass(frozen=True)
class StagedTables:
    """The input of every `draw_*_figure` function.

    Attributes:
        run: The trained run.
        settings: The settings of the running analysis.
        staging: The staging area that holds its tables.
    """

    run: Run
    settings: AnalyzeSettings
    staging: StagingArea

    def read_table(self, name: str, **column_values: Any) -> pl.DataFrame:
        """Read the matching rows of `analysis/NAME.parquet`.

        Args:
            name: The table's name.
            **column_values: The required value for each filtered column.
        """
        table = deserialize_table(self.staging.read_file(f"analysis/{name}.parquet"))
        return table.filter(**column_values) if column_values else table

    def read_cut_table(self, name: str, word_set: WordSet, k: int, algorithm: str | None = None) -> pl.DataFrame:
        """Read the rows of a table that belong to one cut at the run's first gamma.

        Args:
            name: A table with the columns `words`, `algorithm`, `gamma` and `k`.
            word_set: The clustered word set.
            k: The number of clusters.
            algorithm: The clustering algorithm. The default is the first of `settings.algorithms`.
        """
        algorithm = algorithm or self.settings.algorithms[0]
        return self.read_table(name, words=word_set.name, algorithm=algorithm, gamma=self.run.gammas[0], k=k)

    def read_cluster_ids(self, word_set: WordSet, k: int, algorithm: str | None = None) -> Array:
        """Read the cluster of each word of a cut, shape (words,).

        Args:
            word_set: The clustered word set.
            k: The number of clusters.
            algorithm: The clustering algorithm. The default is the first of `settings.algorithms`.
        """
        return self.read_cut_table("clusters", word_set, k, algorithm)["cluster"].to_numpy()
