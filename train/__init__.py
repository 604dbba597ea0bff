"""The train stage, which learns successor representations (SRs) from an ingested corpus.

`counts` computes the exact table from co-occurrence counts, and `neural` trains the paper's network. The modules at
this level hold the settings, the stage, its task graph, and the definitions that both subpackages use.
"""

from .settings import TrainSettings
from .stage import train

__all__ = ["TrainSettings", "train"]
