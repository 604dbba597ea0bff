"""Rendering of the report's files from its templates, scripts and payloads."""

from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple, cast
from urllib.parse import quote

import jinja2
import orjson

from ...analyze.descriptions import describe_clustered_features
from ...ingest.descriptions import NAMED_CORPORA, describe_selection
from ...runner.stage import Stage
from ...store.corpus import CorpusSummary
from ...store.manifests import compute_digest
from ...store.progress import Reporter
from ...store.run import Run
from .content import ReportContent, collect_report_content
from .paths import EXAMPLES_FILE_NAME
from .payloads import encode_json_payload
from .provenance import build_file_name_prefix, describe_stage_methods, read_redacted_manifests
from .report_data import build_report_data
from .settings import ReportSettings

# `_UNESCAPED_URL_CHARACTERS` are valid in a data: URL without percent-encoding. They are frequent in the scripts, so
# leaving them unescaped reduces the page's size.
_UNESCAPED_URL_CHARACTERS = " (),.:;=[]{}*/@"


class ReportFiles(NamedTuple):
    """The contents of the report's files.

    Attributes:
        page: `report.html`, in UTF-8.
        examples_script: `report-examples.js`, or None if the examples are in the page or there are none.
    """

    page: bytes
    examples_script: bytes | None


def render_page(
    run: Run,
    settings: ReportSettings,
    upstream_stages: Sequence[Stage[Any]],
    annotation_files: Sequence[str],
    reporter: Reporter,
) -> ReportFiles:
    """Render the report of a run.

    Args:
        run: An analysed run.
        settings: The report settings.
        upstream_stages: The stages whose methods and settings the page lists, if the run has built them.
        annotation_files: The run's annotation files whose tags the page displays.
        reporter: Receives progress updates.
    """
    manifests = read_redacted_manifests(run, upstream_stages)
    content = collect_report_content(run, settings, manifests, annotation_files, reporter)
    payloads = dict(content.payloads)
    examples_version = None
    examples_script = None
    if settings.single_file:
        payloads |= content.example_payloads
    elif content.example_payloads:
        examples_version = _compute_examples_version(content)
        examples_json = orjson.dumps({"version": examples_version, "parts": content.example_payloads})
        examples_script = b"globalThis.srlexExamples = %b;\n" % examples_json

    ingest_manifest = manifests["ingest"]
    corpus_arguments = cast(CorpusSummary, ingest_manifest.summary)["corpus"]
    file_name_prefix = build_file_name_prefix(corpus_arguments[0])
    report_data = build_report_data(run, content, file_name_prefix=file_name_prefix, examples_version=examples_version)
    payloads["run"] = encode_json_payload(report_data)

    template = _create_jinja_environment().get_template("report.html")
    html = template.render(
        manifests=manifests,
        summaries={stage_name: manifest.summary for stage_name, manifest in manifests.items()},
        settings={stage_name: manifest.settings for stage_name, manifest in manifests.items()},
        corpus_names=[NAMED_CORPORA.get(argument, argument) for argument in corpus_arguments],
        selection_sentences=list(describe_selection(ingest_manifest.settings)),
        method_paragraphs=describe_stage_methods(manifests, upstream_stages),
        clustered_features=describe_clustered_features(manifests["analyze"]),
        classes=content.classes,
        word_map=content.word_map,
        omitted_type_count=content.word_tables.omitted_type_count,
        can_annotate=content.tagger is not None,
        has_examples=settings.examples > 0,
        examples_file_name=EXAMPLES_FILE_NAME if examples_script else None,
        file_name_prefix=file_name_prefix,
        script_urls=_build_script_urls(),
        payloads=payloads,
    )
    return ReportFiles(html.encode(), examples_script)


def _compute_examples_version(content: ReportContent) -> str:
    """Return the digest with which a page verifies that an examples file belongs to it.

    Examples refer to words by index, so a page must reject the file of a report with another corpus or vocabulary.
    """
    corpus_digest = content.manifests["ingest"].content_digest
    model_digest = content.manifests["train"].content_digest
    return compute_digest([content.example_payloads, corpus_digest, model_digest])


def _create_jinja_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["format_integer"] = "{:,}".format
    environment.filters["format_percent"] = "{:.0%}".format
    environment.filters["format_score"] = "{:z.2f}".format
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    return environment


def _build_script_urls() -> dict[str, str]:
    """Return a data: URL for each file in `scripts/`, by file name.

    The URLs form the page's import map, so the scripts remain ES modules in a single file without a build step.
    """
    script_directory = resources.files(__package__) / "scripts"
    script_urls = {}
    for script in sorted(script_directory.iterdir(), key=lambda script: script.name):
        # `sourceURL` makes the browser's debugger display the file name instead of the data: URL.
        source = f"{script.read_text('utf-8')}//# sourceURL={script.name}"
        script_urls[script.name] = f"data:text/javascript,{quote(source, safe=_UNESCAPED_URL_CHARACTERS)}"
    return script_urls
