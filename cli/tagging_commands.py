"""The commands that inspect senses, collect annotations and tag text: senses, examples, label and tag."""

import argparse
import sys

from .. import study
from ..store import open_run
from ..store.errors import InputError
from ..store.messages import format_count
from .console import Console
from .options import (
    WORD_ARGUMENT_HINT,
    Subparsers,
    add_cluster_options,
    add_command,
    add_count_option,
    add_encoding_option,
    add_row_limit_option,
    add_seed_option,
    add_sense_option,
    add_set_option,
    add_where_option,
)
from .output import (
    add_output_file_options,
    add_plain_option,
    add_table_output_options,
    check_output_option,
    output_table,
)


def add_commands(subparsers: Subparsers) -> None:
    """Register `senses`, `examples`, `label` and `tag`.

    Args:
        subparsers: The top-level group of commands.
    """
    _add_senses_command(subparsers)
    _add_examples_command(subparsers)
    _add_label_command(subparsers)
    _add_tag_command(subparsers)


def _add_senses_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "senses",
        _handle_senses,
        help_text="list the senses of a word, or of all ambiguous words",
        description="List the senses of one word, or of every word that has more than one sense, with the class of "
        "each sense. The classes stage must be built.",
    )
    parser.add_argument(
        "word",
        nargs="?",
        metavar="WORD",
        help=f"The word whose senses are listed. {WORD_ARGUMENT_HINT} Default: all words with several senses.",
    )
    add_row_limit_option(parser, 40)
    add_table_output_options(parser)


def _handle_senses(arguments: argparse.Namespace, console: Console) -> None:
    check_output_option(arguments)
    table = study.senses(arguments.run, arguments.word)
    output_table(table, arguments, max_printed_rows=arguments.count)


def _add_examples_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "examples",
        _handle_examples,
        help_text="print a concordance of a word, a sense or a class",
        description="Sample tokens of a word, a sense or a class uniformly from the corpus, and list them in corpus "
        "order with their context. A word requires only the ingest stage. --sense and --class require the "
        "classes stage.",
    )
    parser.add_argument(
        "word", nargs="?", metavar="WORD", help=f"The word, which is optional with --class. {WORD_ARGUMENT_HINT}"
    )
    add_sense_option(parser)
    parser.add_argument("--class", dest="class_", type=int, metavar="N", help="Use only the tokens of this class.")
    add_where_option(parser)
    add_count_option(parser, 20, "The number of tokens to sample.")
    parser.add_argument(
        "--width",
        type=int,
        default=8,
        metavar="N",
        help="The number of context tokens on each side. Default: %(default)s.",
    )
    add_seed_option(parser, "the sample")
    add_table_output_options(parser)


def _handle_examples(arguments: argparse.Namespace, console: Console) -> None:
    check_output_option(arguments)
    table = study.examples(
        arguments.run,
        arguments.word,
        sense=arguments.sense,
        class_=arguments.class_,
        where=arguments.where,
        n=arguments.count,
        width=arguments.width,
        seed=arguments.seed,
        reporter=console,
    )
    output_table(table, arguments)


def _add_label_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "label",
        _handle_label,
        help_text="write a table to annotate, import annotations, or list them",
        description="Import the annotation tables in FILE, and then, with --ask or --classes, write a new table to "
        "annotate. Without any of these, list the annotations that currently apply; with --out or --tsv, that list "
        "is a backup that can be edited and imported.",
    )
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="Annotation tables to import: completed tables from --ask or --classes, or tables with the columns "
        "word and tag, or class and tag.",
    )
    question_group = parser.add_mutually_exclusive_group()
    question_group.add_argument(
        "--ask",
        type=int,
        metavar="N",
        help="Write a table of the N senses whose tags would most reduce the tagger's uncertainty.",
    )
    question_group.add_argument(
        "--classes", action="store_true", help="Write a table in which to assign a tag to each class."
    )
    add_encoding_option(parser)
    add_table_output_options(parser, "Write the table to this .csv or .tsv file. Use .csv for a spreadsheet.")


def _handle_label(arguments: argparse.Namespace, console: Console) -> None:
    has_question_option = arguments.classes or arguments.ask is not None
    has_output_option = bool(arguments.out or arguments.tsv)
    check_output_option(arguments, input_paths=arguments.files, suffixes=(".csv", ".tsv"))
    if arguments.files and has_output_option and not has_question_option:
        raise InputError(
            "When annotation tables are imported, --out and --tsv require --ask N or --classes. "
            "Add one of these two options, or omit --out and --tsv."
        )
    run = open_run(arguments.run)
    for path in arguments.files:
        imported_count = study.label(run, path, encoding=arguments.encoding, reporter=console)
        console.note(f"{path}: {format_count(imported_count, 'annotation')} imported.")

    if arguments.classes:
        output_table(study.class_questions(run), arguments)
    elif arguments.ask is not None:
        output_table(study.questions(run, arguments.ask, reporter=console), arguments)
    elif arguments.files:
        # The tag counts are printed so that the user can notice a mistyped tag, which typically has a count of 1.
        tag_counts = study.answers(run)["tag"].value_counts().sort("count", "tag", descending=[True, False])
        print("Annotations per tag:", ", ".join(f"{tag} {count:,}" for tag, count in tag_counts.rows()) or "none")
        if run.get_manifest("report"):
            console.note("Run `srlex report` to update the report with these annotations and the next questions.")
    else:
        output_table(study.answers(run, backup=has_output_option, reporter=console), arguments)


def _add_tag_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "tag",
        _handle_tag,
        help_text="assign a sense, a class and a tag to every token of a text",
        description="Tokenise a text in the same way as the run's corpus, and assign each token a sense, a class and, "
        "if the run has annotations, a tag. The text may have any format that ingest reads.",
    )
    parser.add_argument(
        "texts",
        nargs="*",
        metavar="TEXT",
        help="Files, directories, glob patterns or URLs. Default: the run's corpus.",
    )
    add_output_file_options(
        parser,
        "Write the tokens to this .conllu, .tsv, .csv or .parquet file. Default: TSV on standard output.",
        required=False,
    )
    add_plain_option(parser)
    add_encoding_option(parser)
    add_set_option(
        parser, "Assign one ingest setting for reading TEXT, such as ingest.format=conllu. It is not saved in the run."
    )
    add_cluster_options(parser)


def _handle_tag(arguments: argparse.Namespace, console: Console) -> None:
    from ..formats.config_files import parse_assignments
    from ..runner.client import create_client
    from ..tagging.tagging_job import TaggingJob

    run = open_run(arguments.run)
    settings = {"ingest.encoding": arguments.encoding} | parse_assignments(arguments.set)
    job = TaggingJob.from_arguments(run, arguments.texts, settings, console)
    output_path = job.resolve_output_path(arguments.out, force=arguments.force) if arguments.out else None
    with create_client(arguments.scheduler, run.directory, workers=arguments.workers) as client:
        if output_path:
            token_count = job.save_file(output_path, plain=arguments.plain, client=client)
            print(f"{token_count:,} tokens: {output_path}")
        else:
            job.write_stream(sys.stdout.buffer, ".tsv", client=client)
