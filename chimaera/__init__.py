"""The Chimaera network of Jansen and Watter (2012): self-organising layers that learn a grammar from feature vectors.

The equations and their symbols are listed in docs/methods/chimaera.md.
"""

from .grammar import PAPER_GRAMMAR, Grammar
from .model import Model, load_model
from .output import run_chimaera
from .settings import BridgeSettings, ChimaeraSettings, LayerSettings, NormsSettings
from .settings_file import read_settings
from .simulations import plan_simulations, run_simulations
from .template_file import read_templates

__all__ = [
    "PAPER_GRAMMAR",
    "BridgeSettings",
    "ChimaeraSettings",
    "Grammar",
    "LayerSettings",
    "Model",
    "NormsSettings",
    "load_model",
    "plan_simulations",
    "read_settings",
    "read_templates",
    "run_chimaera",
    "run_simulations",
]
