"""The classes stage: a class for every word of a corpus, induced from neighbours and spelling without any tags.

`induction` describes the method. The *core words* are the most frequent word types, on which the model is trained.
The *fine classes* are an initial partition of the core words, which is then merged into the requested k classes.
"""

from .settings import ClassesSettings
from .stage import find_classes

__all__ = ["ClassesSettings", "find_classes"]
