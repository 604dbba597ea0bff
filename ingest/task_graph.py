"""The order of an ingest's tasks: encode the text, assign word ids, write the shards, and write the vocabulary."""

import itertools
from collections.abc import Callable
from functools import partial

from ..formats.corpus.sources import Source
from ..formats.corpus.splits import estimate_text_size
from ..runner.staging import BuildResult, StagingArea
from ..runner.tasks import Client, get_cpu_count, map_tasks, select_client
from ..store.corpus import CorpusSummary
from ..store.errors import InputError
from ..store.progress import Reporter
from ..store.serialization import serialize_table
from ..store.token_blocks import SOURCES_PATH
from ..store.urls import redact_urls
from ..text.languages import MIN_STOP_WORD_FRACTION
from ..text.options import ENGLISH_TAGGER
from .corpus_encoding import EncodedCorpus, encode_corpus
from .descriptions import format_reader_counts
from .inputs import CorpusInputs
from .settings import IngestSettings
from .sharding import ShardGroup, ShardOptions, plan_shard_tasks, run_shard_task
from .tag_sets import detect_tag_set
from .validation_split import MIN_VALIDATION_TOKENS
from .vocabulary import WordTypeSummary, assign_word_ids, is_tagger_applicable, write_vocabulary

# BYTES_PER_TOKEN and the single-core throughputs are approximate. They are used only to estimate the required disk
# space and to decide whether to start Dask workers.
BYTES_PER_TOKEN = 6
TOKENIZED_BYTES_PER_SECOND = 8e6
TAGGED_TOKENS_PER_SECOND = 25_000
# ENGLISH_TAGGER's network runs on all cores without workers, so its throughput covers only the steps on one thread.
ENGLISH_TAGGED_TOKENS_PER_SECOND = 400_000

_MAX_SKIPPED_EXAMPLES = 5


def build_corpus(
    staging: StagingArea,
    inputs: CorpusInputs,
    settings: IngestSettings,
    tagger: str | None,
    client: Client | None,
    reporter: Reporter,
) -> BuildResult:
    """Stage the shards, the vocabulary and the document tables of a corpus.

    Args:
        staging: The stage's staging area.
        inputs: The training and validation files.
        settings: The ingest settings.
        tagger: The spaCy pipeline that tags the corpus if it has no gold tags, or None.
        client: A Dask client, or None. It may be left unused if the corpus is small.
        reporter: Receives progress and notes.

    Returns:
        The checksums of the staged files, and a `CorpusSummary`.

    Raises:
        InputError: If a split would be empty, or if `ingest.tag_all` is set and there is no source of tags.
    """
    sources = inputs.train + inputs.validation
    text_bytes = sum(map(estimate_text_size, sources))
    read_fraction = min(BYTES_PER_TOKEN * (settings.max_tokens or text_bytes) / max(text_bytes, 1), 1)
    staging.run_directory.check_disk_space(int(2 * text_bytes * read_fraction), "ingest")
    client = select_client(client, read_fraction * _estimate_cpu_seconds(sources, settings, tagger))

    corpus = encode_corpus(inputs, settings, staging, client, reporter)
    _check_has_tokens(corpus, inputs, settings)
    tag_set = detect_tag_set(corpus.tags_by_source, tag_column=settings.tag_column)
    has_gold_tags = bool(corpus.tags_by_source)

    block_names = [block.name for stream in corpus.streams.values() for block in stream.blocks]
    sequence_count = sum(stream.sequence_count for stream in corpus.streams.values())
    assign_ids = partial(assign_word_ids, sequence_count=sequence_count, staging=staging)
    word_types = _run_single_task(client, assign_ids, block_names, label="Counting word types", reporter=reporter)

    tagger = None if has_gold_tags else _verify_tagger(tagger, settings.language, staging, client, reporter)
    if settings.tag_all and not (has_gold_tags or tagger):
        raise InputError(
            "ingest.tag_all=true requires a tagger, because the corpus has no gold tags. "
            f"Change ingest.tagger={settings.tagger} to the name or path of a spaCy pipeline."
        )
    holds_out_text = not inputs.validation and corpus.token_count * settings.validation_share >= MIN_VALIDATION_TOKENS
    options = ShardOptions(
        eos_id=word_types.eos_id,
        tag_set=tag_set,
        tagger=tagger,
        tag_sample_rate=1.0 if settings.tag_all else min(settings.tag_sample / corpus.token_count, 1.0),
        # The workers of a cluster already occupy every core.
        tagger_thread_count=get_cpu_count() if client is None else 1,
        stores_token_tags=has_gold_tags or settings.tag_all,
        validation_fraction=settings.validation_share if holds_out_text else 0,
    )
    shard_tasks = [task for split, stream in corpus.streams.items() for task in plan_shard_tasks(stream, split)]
    run_task = partial(run_shard_task, options=options, settings=settings, staging=staging)
    label = "Tagging and writing shards" if tagger else "Writing shards"
    shard_results = map_tasks(client, run_task, shard_tasks, label=label, reporter=reporter)

    tag_count_paths = [result.tag_count_path for result in shard_results]
    write_table = partial(write_vocabulary, tag_set=tag_set, staging=staging)
    vocabulary = _run_single_task(client, write_table, tag_count_paths, label="Writing vocabulary", reporter=reporter)

    shard_groups = [group for result in shard_results for group in result.groups]
    summary = _build_summary(inputs, corpus, word_types, options, shard_groups, vocabulary.tagged_token_count)
    if not summary["shards"]["train"]:
        raise InputError(
            f"{_format_corpus_name(inputs)}: ingest.validation_share={settings.validation_share} holds out all of "
            "the text for validation. Set ingest.validation_share to a lower value."
        )
    files = vocabulary.files | staging.write_file(SOURCES_PATH, serialize_table(corpus.source_table))
    for result in shard_results:
        files |= result.files
    return BuildResult(files, summary)


def _run_single_task[T, R](
    client: Client | None, function: Callable[[T], R], argument: T, *, label: str, reporter: Reporter
) -> R:
    [result] = map_tasks(client, function, [argument], label=label, reporter=reporter)
    return result


def _estimate_cpu_seconds(sources: list[Source], settings: IngestSettings, tagger: str | None) -> float:
    """Estimate the duration of the single-threaded steps that tokenise and tag `sources`."""
    tokenizing_seconds = sum(map(estimate_text_size, sources)) / TOKENIZED_BYTES_PER_SECOND
    if tagger is None:
        return tokenizing_seconds
    # CoNLL-U and vertical files are excluded from the tagging estimate, because they usually have gold tags.
    untagged_sources = [source for source in sources if source.format not in ("conllu", "vertical")]
    tagged_token_count = sum(map(estimate_text_size, untagged_sources)) / BYTES_PER_TOKEN
    if not settings.tag_all:
        tagged_token_count = min(tagged_token_count, settings.tag_sample)
    tokens_per_second = ENGLISH_TAGGED_TOKENS_PER_SECOND if tagger == ENGLISH_TAGGER else TAGGED_TOKENS_PER_SECOND
    return tokenizing_seconds + tagged_token_count / tokens_per_second


def _format_corpus_name(inputs: CorpusInputs) -> str:
    return ", ".join(map(redact_urls, inputs.arguments))


def _check_has_tokens(corpus: EncodedCorpus, inputs: CorpusInputs, settings: IngestSettings) -> None:
    """Raise InputError if the training files, or the validation files if there are any, contain no tokens."""
    if not corpus.streams["train"].token_count:
        counters = ", ".join(format_reader_counts(corpus.reader_counts))
        filter_settings = ", ".join(
            f"ingest.{name}={','.join(value) if isinstance(value, tuple) else value}"
            for name in ("where", "chat_roles", "chat_exclude_roles", "chat_min_age", "chat_max_age")
            if (value := getattr(settings, name)) not in (None, ())
        )
        filter_hint = f", and that some of it satisfies {filter_settings}" if filter_settings else ""
        raise InputError(
            f"{_format_corpus_name(inputs)}: the corpus contains no words to train on. "
            f"The readers counted {counters or 'no text'}. Check that the files contain text{filter_hint}."
        )
    if inputs.validation and not corpus.streams["validation"].token_count:
        raise InputError(
            f"The validation files (ingest.validation={','.join(map(redact_urls, settings.validation)) or 'none'}) "
            "contain no words. Set ingest.validation to other files, or to none."
        )


def _verify_tagger(
    tagger: str | None, language: str, staging: StagingArea, client: Client | None, reporter: Reporter
) -> str | None:
    """Return `tagger`, or report a note and return None if the corpus is not in the tagger's language."""
    if not tagger:
        return tagger
    is_applicable = partial(is_tagger_applicable, language=language, staging=staging)
    if _run_single_task(client, is_applicable, tagger, label="Checking the language", reporter=reporter):
        return tagger
    reporter.note(
        f"The stop words of ingest.language={language} are under {MIN_STOP_WORD_FRACTION:.0%} of the text's words, so "
        f"it is not tagged with {tagger}. Set ingest.language to the code of the text's language, such as de or wo, "
        "and set ingest.tagger to a spaCy pipeline to tag the text."
    )
    return None


def _build_summary(
    inputs: CorpusInputs,
    corpus: EncodedCorpus,
    word_types: WordTypeSummary,
    options: ShardOptions,
    shard_groups: list[ShardGroup],
    tagged_token_count: int,
) -> CorpusSummary:
    shard_lengths: dict[str, dict[str, int]] = {split: {} for split in corpus.streams}
    validation_token_count = 0
    for group in shard_groups:
        for shard in group.shards:
            shard_lengths[shard.split][shard.path] = shard.length
            if shard.split == "validation":
                validation_token_count += shard.length - shard.sequence_count
    summary = CorpusSummary(
        files=len(inputs.train) + len(inputs.validation),
        skipped_files=len(inputs.skipped_names),
        skipped_examples=inputs.skipped_names[:_MAX_SKIPPED_EXAMPLES],
        counts={"documents": _count_documents(shard_groups), "empty_texts": 0, **corpus.reader_counts},
        tokens=corpus.token_count,
        validation_tokens=validation_token_count,
        types=word_types.type_count,
        eos_id=word_types.eos_id,
        tokenizer_language=corpus.tokenizer_language,
        tags="gold" if corpus.tags_by_source else options.tagger,
        tagged_tokens=tagged_token_count,
        token_tags=options.stores_token_tags,
        shards=shard_lengths,
        passages=[[shard.path for shard in group.shards] for group in shard_groups],
        corpus=list(map(redact_urls, inputs.arguments)),
    )
    if not options.tag_set.is_universal:
        summary["tag_set"] = list(options.tag_set.names)
    return summary


def _count_documents(shard_groups: list[ShardGroup]) -> int:
    """Count the documents that have tokens. A document that spans several shard groups counts once."""
    continued_count = sum(
        previous_group.last_document_id == group.first_document_id
        for previous_group, group in itertools.pairwise(shard_groups)
    )
    return sum(group.document_count for group in shard_groups) - continued_count
