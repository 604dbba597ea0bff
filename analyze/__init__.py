"""The analyze stage: PCA, consensus clustering, scores, transitions and figures of successor representations."""

from .settings import AnalyzeSettings
from .stage import analyze

__all__ = ["AnalyzeSettings", "analyze"]
