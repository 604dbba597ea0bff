"""The Makefile's selection of the Python that creates `.venv`. Installation is disabled: nothing is downloaded."""

import os
import shutil
import subprocess
import sys

import pytest
from manual_pages import REPOSITORY_ROOT

# A script that runs code on the current interpreter, but reports the version 3.9.18.
FAKE_PYTHON_39_SCRIPT = f"""#!/bin/sh
[ "$1" = -V ] && echo Python 3.9.18 && exit
exec {sys.executable} -c "import sys; sys.version_info = (3, 9, 18); $2"
"""


def install_fake_python_39(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(FAKE_PYTHON_39_SCRIPT)
    path.chmod(0o755)


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_makefile_rejects_old_python_and_recreates_only_outdated_virtual_environment(tmp_path):
    for file_name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(REPOSITORY_ROOT / file_name, tmp_path)
    environment = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    venv_python_path = tmp_path / ".venv/bin/python"

    def run_make(*variables):
        (tmp_path / ".venv/.installed").unlink(missing_ok=True)
        command = ["make", ".venv/.installed", "BOOTSTRAP=true", "INSTALL=true", *variables]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    install_fake_python_39(tmp_path / "bin/python3")
    process = run_make("PYTHON=python3")
    assert process.returncode != 0
    assert "needs Python 3.14, and python3 is Python 3.9.18" in process.stderr
    assert not (tmp_path / ".venv").exists()

    install_fake_python_39(venv_python_path)
    assert run_make(f"PYTHON={sys.executable}").returncode == 0
    venv_version = subprocess.check_output([venv_python_path, "-V"], text=True).split()[1]
    assert venv_version == sys.version.split()[0]

    user_file_path = tmp_path / ".venv/manually-installed"
    user_file_path.touch()
    assert run_make().returncode == 0
    assert user_file_path.exists()
