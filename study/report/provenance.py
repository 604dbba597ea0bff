"""The manifests and methods that the page displays. Users distribute the page, so paths are reduced to file names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...runner.stage import Stage
from ...store.manifests import Manifest
from ...store.run import Run
from ...store.urls import get_file_name, is_url


def read_redacted_manifests(run: Run, stages: Sequence[Stage[Any]]) -> dict[str, Manifest]:
    """Read manifests, and remove the directories from the paths in their settings and in the corpus summary.

    Args:
        run: An ingested run.
        stages: The stages to read. Those that the run has not built are skipped.

    Returns:
        The manifests by stage name, in the order of `stages`.
    """
    manifests = {}
    for stage in stages:
        manifest = run.get_manifest(stage.name)
        if manifest:
            manifests[stage.name] = replace(manifest, settings=_redact_paths(manifest.settings))
    manifests["ingest"] = replace(manifests["ingest"], summary=_redact_paths(dict(run.corpus.summary)))
    return manifests


def describe_stage_methods(manifests: Mapping[str, Manifest], stages: Sequence[Stage[Any]]) -> list[str]:
    """Return one paragraph per built stage, with the same text as `srlex describe`.

    Args:
        manifests: The result of `read_redacted_manifests`.
        stages: The stages to describe, in order.
    """
    built_stages = [stage for stage in stages if stage.name in manifests]
    return [" ".join(stage.describe_methods(manifests[stage.name])) for stage in built_stages]


def build_file_name_prefix(corpus_name: str) -> str:
    """Return the prefix of the page's downloads, such as "my-texts" for "my texts.conllu".

    Args:
        corpus_name: The first corpus argument, without its directory. If it has no word character before its first
            dot, the prefix is "srlex".
    """
    stem, _, _ = corpus_name.partition(".")
    return re.sub(r"\W+", "-", stem).strip("-") or "srlex"


def _redact_paths(value: Any) -> Any:
    """Replace each absolute path or URL in a JSON value by its file name, recursively."""
    if isinstance(value, dict):
        return {key: _redact_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact_paths(item) for item in value]
    if isinstance(value, str) and (value.startswith("/") or is_url(value)):
        return get_file_name(value)
    return value
