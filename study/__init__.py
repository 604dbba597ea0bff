"""Queries, analyses and exports of a run.

A function's `run` parameter accepts a run directory's path or URL, or a `Run` from `srlex.open_run`. A `Run` caches
the data that it has read, so pass one when making several calls.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..tagging.concordance import examples as examples
    from ..tagging.labeling import answers as answers
    from ..tagging.labeling import class_questions as class_questions
    from ..tagging.labeling import label as label
    from ..tagging.labeling import questions as questions
    from ..tagging.scoring import score as score
    from ..tagging.tagging_job import tag as tag
    from ..tagging.tagging_job import tag_texts as tag_texts
    from .chunk_map import map_chunks as map_chunks
    from .comparison import compare as compare
    from .curves.curve import curve as curve
    from .curves.export import export_curve as export_curve
    from .dissimilarity import dissimilarities as dissimilarities
    from .exports import export_dissimilarities as export_dissimilarities
    from .exports import export_graph as export_graph
    from .exports import export_table as export_table
    from .exports import export_vectors as export_vectors
    from .lookups import neighbours as neighbours
    from .lookups import predecessors as predecessors
    from .lookups import similarity as similarity
    from .lookups import successors as successors
    from .metadata import documents as documents
    from .report import write_report as write_report
    from .surprisal.stimuli import score_text as score_text
    from .surprisal.stimuli import score_texts as score_texts
    from .surprisal.stimuli import score_words as score_words
    from .value_function import value as value
    from .word_senses import senses as senses

# Each module is imported on first access, so that a word lookup does not import scipy, numba or spaCy.
_FUNCTION_NAMES_BY_MODULE = {
    "..tagging.concordance": ("examples",),
    "..tagging.labeling": ("answers", "class_questions", "label", "questions"),
    "..tagging.scoring": ("score",),
    "..tagging.tagging_job": ("tag", "tag_texts"),
    ".chunk_map": ("map_chunks",),
    ".comparison": ("compare",),
    ".curves.curve": ("curve",),
    ".curves.export": ("export_curve",),
    ".dissimilarity": ("dissimilarities",),
    ".exports": ("export_dissimilarities", "export_graph", "export_table", "export_vectors"),
    ".lookups": ("neighbours", "predecessors", "similarity", "successors"),
    ".metadata": ("documents",),
    ".report": ("write_report",),
    ".surprisal.stimuli": ("score_text", "score_texts", "score_words"),
    ".value_function": ("value",),
    ".word_senses": ("senses",),
}
_MODULE_BY_FUNCTION_NAME = {name: module for module, names in _FUNCTION_NAMES_BY_MODULE.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_FUNCTION_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(_MODULE_BY_FUNCTION_NAME[name], __name__)
    return getattr(module, name)


def __dir__() -> list[str]:
    return sorted(_MODULE_BY_FUNCTION_NAME)
