"""The paper's Figures 3 to 10, a vocabulary map and the SR matrix, each written as PNG and PDF with its data."""

from .plan import plan_figures, warn_about_missing_fonts

__all__ = ["plan_figures", "warn_about_missing_fonts"]
