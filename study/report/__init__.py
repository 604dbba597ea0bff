"""The report: one HTML page that works offline.

The Python modules collect its data, `templates/` holds its text and style sheet, and `scripts/` renders its views.
"""

from .settings import ReportSettings
from .stage import write_report

__all__ = ["ReportSettings", "write_report"]
