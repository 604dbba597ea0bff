"""Importing libraries without their optional, slow import of torch."""

import importlib
import os
import sys
from types import ModuleType

# The environment variable MANAGED_PROCESS_VARIABLE is set in the processes that srlex controls: those of its commands
# and of their local Dask workers.
MANAGED_PROCESS_VARIABLE = "SRLEX_OWN_PROCESS"


def import_without_torch(name: str) -> ModuleType:
    """Import a module while torch is hidden from it, if srlex started this process.

    spaCy and WebDataset import torch if it is installed, which takes longer than most small jobs. In a user's process
    the module is imported normally, because the user may need its torch integration.

    Args:
        name: The absolute name of the module.

    Returns:
        The imported module.
    """
    if MANAGED_PROCESS_VARIABLE not in os.environ or name in sys.modules or "torch" in sys.modules:
        return importlib.import_module(name)
    # An entry of None in sys.modules makes `import torch` raise ModuleNotFoundError.
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module(name)
    finally:
        del sys.modules["torch"]
