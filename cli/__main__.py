"""The entry point of `python -m srlex.cli`, which torchrun uses."""

from .main import main

if __name__ == "__main__":
    raise SystemExit(main())
