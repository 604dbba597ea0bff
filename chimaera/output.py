"""Writing the result tables, the models, the report and their manifest to the output directory."""

import json
import time
from dataclasses import asdict

from ..store.directory import Directory, RunLocation
from ..store.errors import InputError, Remedy
from ..store.manifests import Manifest, compute_checksum, compute_digest
from ..store.progress import NULL_REPORTER, Reporter
from ..store.serialization import serialize_table
from .report import render_report
from .simulations import TABLE_NAMES, SimulationPlan, SimulationResults, run_simulations

MANIFEST_FILE_NAME = "chimaera.json"
REPORT_FILE_NAME = "report.html"
_PROBE_FILE_NAME = ".srlex.probe"
_MODEL_PATH_TEMPLATE = "models/{}.safetensors"
_REPORT_AND_TABLE_PATHS = (REPORT_FILE_NAME, *(f"{name}.parquet" for name in TABLE_NAMES))
# `run_chimaera` deletes only files in _DELETABLE_PATHS, even if the manifest lists other files.
_DELETABLE_PATHS = (
    *_REPORT_AND_TABLE_PATHS,
    *map(_MODEL_PATH_TEMPLATE.format, ("generated", "localist", "norms", "sr")),
)


def run_chimaera(
    plan: SimulationPlan, out: RunLocation, *, force: bool = False, reporter: Reporter = NULL_REPORTER
) -> SimulationResults:
    """Run the simulations, and write their tables, models and HTML report to a directory.

    Earlier results in the directory are replaced.

    Args:
        plan: The result of `plan_simulations`.
        out: The path or URL of the output directory.
        force: Whether to replace output files that srlex did not write, or that were modified after it wrote them.
        reporter: Receives progress and notes.

    Returns:
        The results, as from `run_simulations`.

    Raises:
        InputError: If `out` is not writable, or if it holds a file that only `force` may replace.

    Examples:
        >>> results = run_chimaera(plan_simulations(read_settings(overrides=["seeds=1"])), "results")
        >>> results.compute_summary()["input"][0]
        'generated'
    """
    directory = Directory.from_location(out)
    # The directory is checked before the simulations, so that an error does not discard their results.
    _check_writable(directory)
    managed_files = _find_managed_files(directory)
    model_paths = [
        _MODEL_PATH_TEMPLATE.format(condition.name) for condition in plan.conditions if not condition.is_control
    ]
    output_paths = (MANIFEST_FILE_NAME, *_REPORT_AND_TABLE_PATHS, *model_paths)
    directory.check_no_overwrite(output_paths, managed_files=managed_files, force=force)
    if managed_files:
        reporter.note(f"The existing results in {directory} will be replaced.")

    start_time = time.perf_counter()
    results = run_simulations(plan, reporter=reporter)
    files = {f"{name}.parquet": serialize_table(table) for name, table in results.tables.items()}
    files |= {_MODEL_PATH_TEMPLATE.format(name): trial.model.to_bytes() for name, trial in results.trials.items()}
    files[REPORT_FILE_NAME] = render_report(results).encode()
    for path in managed_files - files.keys() - {MANIFEST_FILE_NAME}:
        directory.delete_file(path)
    for path, data in files.items():
        directory.write_bytes(path, data)
    manifest = Manifest(
        stage="chimaera",
        fingerprint=compute_digest([asdict(plan.settings), plan.grammar.templates, plan.notes]),
        settings=asdict(plan.settings),
        inputs={},
        summary={"templates": plan.grammar.templates, "notes": plan.notes},
        seconds=round(time.perf_counter() - start_time, 2),
        files={path: compute_checksum(data) for path, data in files.items()},
    )
    directory.write_bytes(MANIFEST_FILE_NAME, manifest.to_bytes())
    return results


def _check_writable(directory: Directory) -> None:
    try:
        directory.write_bytes(_PROBE_FILE_NAME, b"")
        directory.delete_file(_PROBE_FILE_NAME)
    except OSError as error:
        raise InputError(
            f"The output directory {directory} is not writable: {error.strerror}.",
            remedy=Remedy(python="Pass another directory as `out`.", shell="Pass another directory to --out."),
        ) from error


def _find_managed_files(directory: Directory) -> set[str]:
    """Return the manifest and the output files that still match its checksums, or nothing if it cannot be parsed."""
    try:
        checksums = dict(json.loads(directory.read_bytes(MANIFEST_FILE_NAME))["files"])
    except OSError, ValueError, KeyError, TypeError:
        return set()
    managed_files = {MANIFEST_FILE_NAME}
    for path in _DELETABLE_PATHS:
        if directory.exists(path) and checksums.get(path) == compute_checksum(directory.read_bytes(path)):
            managed_files.add(path)
    return managed_files
