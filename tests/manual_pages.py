"""Extraction of the examples in the manual, so that tests run them as they are written."""

import re
import shlex
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[1]


def read_code_blocks(page_path):
    """Return (language, code) for each fenced block of the page, whose path is relative to the repository."""
    text = (REPOSITORY_ROOT / page_path).read_text("utf-8")
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def parse_commands(shell_code):
    """Return the argument list of each `srlex` command in a shell block."""
    lines = shell_code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("srlex ")]


def read_commands(page_path):
    """Return the argument list of each `srlex` command on the page."""
    shell_blocks = [code for language, code in read_code_blocks(page_path) if language == "sh"]
    return parse_commands("".join(shell_blocks))


def read_python_code(page_path):
    """Return all Python blocks of the page as one program."""
    return "\n".join(code for language, code in read_code_blocks(page_path) if language == "python")
