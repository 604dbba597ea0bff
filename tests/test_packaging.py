"""The wheel that users install."""

import os
import shutil
import subprocess
import sys
import zipfile

from fast_settings import FAST_SETTING_OPTIONS
from manual_pages import REPOSITORY_ROOT


def test_wheel_contains_all_source_files_and_is_not_shadowed_by_user_train_module(tmp_path, toy_corpus):
    source_directory = tmp_path / "source"
    site_directory = tmp_path / "site"
    for marker in REPOSITORY_ROOT.glob("*/py.typed"):
        package = marker.parent
        shutil.copytree(package, source_directory / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    source_paths = [path.relative_to(source_directory) for path in source_directory.rglob("*") if path.is_file()]
    expected_names = {f"srlex/{path.as_posix().removeprefix('api/')}" for path in source_paths}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY_ROOT / name, source_directory)

    build_code = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build_code], cwd=source_directory, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("srlex/")} == expected_names
        wheel.extractall(site_directory)

    (tmp_path / "train.py").write_text("raise SystemExit('shadowed')")
    main_code = "import sys, srlex.cli.main as m; print(m.__file__, flush=True); sys.exit(m.main())"
    command = [
        sys.executable,
        "-c",
        main_code,
        "ingest",
        toy_corpus,
        "--dry-run",
        "--config=paper",
        *FAST_SETTING_OPTIONS,
    ]
    environment = os.environ | {"PYTHONPATH": str(site_directory)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stdout.startswith(str(site_directory)), result.stderr
    assert "First tokens" in result.stdout
