"""`study.curve` and `srlex curve`, on CHAT transcripts of the toy language."""

import errno
import json
import re
import shutil
import signal
from pathlib import Path

import polars as pl
import pytest
from file_builders import build_tar
from manual_pages import read_commands
from PIL import Image
from processes import start_process, wait_until
from reporters import RecordingReporter
from scipy import stats
from sklearn.metrics import adjusted_rand_score
from toy import generate_toy_sentences

from srlex import study
from srlex.analyze import AnalyzeSettings, analyze
from srlex.analyze.classes import find_classes
from srlex.ingest import IngestSettings, ingest, sharding
from srlex.store import open_run
from srlex.store.directory import Directory
from srlex.store.errors import InputError
from srlex.store.progress import Reporter
from srlex.train import TrainSettings, train

SENTENCE_COUNT_BY_CHILD = {"Anne": 450, "Becky": 450, "Carl": 100}
MOR_CATEGORY_BY_TAG = {"DET": "det", "ADJ": "adj", "NOUN": "n", "VERB": "v", "ADP": "prep"}
CURVE_OPTIONS = {"by": "child", "tokens": [150, 1000, 4000], "words_per_tag": 20}
# FRAME_CURVE_OPTIONS yields only six cells (three children and two sample sizes), which are fast to evaluate.
FRAME_CURVE_OPTIONS = {"by": "child", "tokens": [200, 400], "methods": "frames"}


def format_transcript(child, age, sentences):
    """Return a CHAT transcript in which the mother says each tagged sentence after an utterance of the child."""
    lines = [
        "@Begin",
        f"@Participants:\tCHI {child} Target_Child, MOT Mother",
        f"@ID:\teng|toy|CHI|{age}||||Target_Child|||",
    ]
    for sentence in sentences:
        tokens = [(word if word.isalpha() else "nounz", tag) for word, tag in sentence[:-1]]
        main_tier = " ".join(word for word, _ in tokens)
        mor_tier = " ".join(f"{MOR_CATEGORY_BY_TAG[tag]}|{word}" for word, tag in tokens)
        lines += ["*CHI:\tbaba .", f"*MOT:\t{main_tier} .", f"%mor:\t{mor_tier} ."]
    return "\n".join([*lines, "@End\n"])


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory):
    transcripts = {}
    for child_index, (child, sentence_count) in enumerate(SENTENCE_COUNT_BY_CHILD.items()):
        for file_index, age in enumerate(("2;00.", "2;06.")):
            sentences = generate_toy_sentences(sentence_count, seed=10 * child_index + file_index)
            transcripts[f"{child}/{file_index}.cha"] = format_transcript(child, age, sentences)
    path = tmp_path_factory.mktemp("curve") / "manchester.tar"
    path.write_bytes(build_tar(transcripts))
    return path


@pytest.fixture(scope="module")
def run_path(archive_path):
    path = archive_path.with_name("run")
    ingest(path, archive_path, IngestSettings(where=("role=Mother",), validation_share=0.1))
    return path


@pytest.fixture(scope="module")
def curve(run_path):
    return study.curve(run_path, **CURVE_OPTIONS)


def test_curve_cell_matches_full_pipeline_on_same_sample(curve, archive_path, tmp_path):
    sample_run_path = tmp_path / "run"
    ingest_settings = IngestSettings(where=("role=Mother", "child=Becky"), max_tokens=150, validation_share=0)
    ingest(sample_run_path, archive_path, ingest_settings)
    train(sample_run_path, TrainSettings(learner="exact", gammas=(0.2,), min_count=1))
    find_classes(sample_run_path)
    labels_by_method = {"classes": open_run(sample_run_path).table("classes")["word", "class"]}
    word_list_path = study.export_table(curve.words, tmp_path / "words.tsv")
    for sides in ("both", "successors"):
        analyze_settings = AnalyzeSettings(
            sides=sides, words=(str(word_list_path),), cuts=(2,), control=False, map=False, figures=False
        )
        analyze(sample_run_path, analyze_settings)
        labels_by_method[sides] = open_run(sample_run_path).table("clusters")["word", "cluster"]

    for method, label_table in labels_by_method.items():
        label_by_word = dict(label_table.rows())
        # A word that does not occur in the sample gets a unique negative label.
        labels = [label_by_word.get(word, -1 - index) for index, word in enumerate(curve.words["word"])]
        [row] = curve.table.filter(group="Becky", tokens=150, method=method).to_dicts()
        assert row["ari"] == pytest.approx(adjusted_rand_score(curve.words["pos"], labels))
        assert row["words"] == 40
        assert row["occurred"] == sum(label >= 0 for label in labels)
        assert row["occurred"] < 40


def test_curve_ari_increases_with_sample_size(curve):
    small_ari, medium_ari, large_ari = curve.summary.filter(method="both")["ari"]
    assert small_ari < medium_ari <= large_ari
    assert large_ari == 1


def test_curve_ari_of_shuffled_text_stays_below_half_that_of_original_text(curve):
    shuffled_ari = curve.summary.filter(method="shuffled")["ari"].max()
    assert shuffled_ari < curve.summary.filter(method="both")["ari"].max() / 2


def test_curve_excludes_groups_smaller_than_sample_size(curve):
    assert curve.summary.filter(method="both")["groups"].to_list() == [3, 3, 2]


def test_curve_frame_accuracy_is_one_for_largest_sample(curve):
    assert curve.table.filter(method="frames", tokens=4000)["accuracy"].min() == 1


def test_curve_confidence_interval_matches_t_test(curve):
    scores = curve.table.filter(method="both", tokens=150)["ari"]
    expected_interval = stats.ttest_1samp(scores, 0).confidence_interval()
    [row] = curve.summary.filter(method="both", tokens=150).to_dicts()
    assert row["ari_low"] == pytest.approx(expected_interval.low)
    assert row["ari_high"] == pytest.approx(expected_interval.high)


def test_curve_table_is_identical_with_dask_workers(curve, run_path, client):
    assert study.curve(run_path, client=client, **CURVE_OPTIONS).table.equals(curve.table)


def test_curve_samples_each_band_only_from_documents_in_its_range(run_path, tmp_path):
    word_list_path = tmp_path / "words.txt"
    word_list_path.write_text("NounA\nnounb\nnounc\nverba\nverbb\nverbc\nunheard\n")
    result = study.curve(
        run_path,
        by="child",
        bands={"age": [9, 30, 36]},
        tokens=[300, 2000],
        methods=["both", "frames"],
        words=word_list_path,
    )
    assert result.table.filter(band="9 to 30")["sampled_max"].max() < 30
    assert result.table.filter(band="30 to 36")["sampled_min"].min() >= 30
    assert result.summary["band"].unique(maintain_order=True).to_list() == ["9 to 30", "30 to 36"]
    assert result.words["pos"].to_list() == ["NOUN"] * 3 + ["VERB"] * 3

    # The figure has one row of panels for each of the two sample sizes.
    *_, png_path = study.export_curve(result, tmp_path / "ages.csv")
    width, height = Image.open(png_path).size
    assert height > width / 2


def test_curve_band_sample_covers_and_reports_full_range(tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_TOKENS", 3000)
    # The text for each age has its own noun and verb, so the column `occurred` equals twice the number of sampled ages.
    ages = range(20, 40)
    records = [{"text": f"the noun{age} will verb{age} . " * 200, "age": age} for age in ages]
    corpus_path = tmp_path / "corpus.jsonl"
    corpus_path.write_text("\n".join(map(json.dumps, records)))
    ingest(tmp_path / "run", corpus_path, IngestSettings(tokenizer="whitespace", tagger="none"))
    word_list_path = tmp_path / "words.csv"
    word_list_path.write_text("word,pos\n" + "".join(f"noun{age},noun\nverb{age},verb\n" for age in ages))
    options = {"words": word_list_path, "methods": "frames", "bands": {"age": [27, 36]}}

    result = study.curve(tmp_path / "run", tokens=[500, 1000], **options)
    assert result.table["occurred", "sampled_min", "sampled_max"].rows() == [(18, 27, 35)] * 2
    assert result.summary["sampled_min", "sampled_max"].rows() == [(27, 35)] * 2
    assert "27 to 35 in the band 27 to 36" in result.methods
    assert study.curve(tmp_path / "run", tokens=500, **options).table.equals(result.table.head(1))


def test_curve_supports_single_group_at_minimum_sample_size(run_path, tmp_path):
    result = study.curve(run_path, tokens=100, tags=["adj", "DET", "NOUN"], words_per_tag=3)
    assert result.table["group", "words"].unique().rows() == [("all", 9)]
    assert result.summary["ari_low"].is_null().all()
    assert result.table["ari"].is_finite().all()
    *_, pdf_path, _ = study.export_curve(result, tmp_path / "curve.parquet")
    assert pdf_path.read_bytes().startswith(b"%PDF")


def test_curve_command_resumes_after_sigkill(run_path, run_cli):
    command = ["curve", "--run", run_path, "--by=child", "--tokens=200,400,800,1600", "--workers=0", "--tsv"]
    with start_process("srlex", *command) as process:
        wait_until(lambda: len(list(run_path.glob(".staging/curve/**/*.json"))) >= 2)
        process.send_signal(signal.SIGKILL)
        process.wait()

    resumed_result = run_cli(*command)
    uninterrupted_result = run_cli(*command)
    assert re.search(r"\d+ of 12 samples are already evaluated", resumed_result.stderr)
    assert resumed_result.stdout == uninterrupted_result.stdout
    assert "already" not in uninterrupted_result.stderr
    assert list(run_path.glob(".staging/**/*.json")) == []


class InterruptingReporter(Reporter):
    """Raises KeyboardInterrupt once two cells are complete."""

    def progress(self, label, completed_count, total_count):
        if label == "Evaluating samples" and completed_count == 2:
            raise KeyboardInterrupt


def test_curve_reuses_checkpoints_only_for_identical_inputs(run_path, tmp_path):
    run_copy_path = shutil.copytree(run_path, tmp_path / "run")
    with pytest.raises(KeyboardInterrupt):
        study.curve(run_copy_path, reporter=InterruptingReporter(), **FRAME_CURVE_OPTIONS)
    reporter = RecordingReporter()

    study.curve(run_copy_path, words_per_tag=5, reporter=reporter, **FRAME_CURVE_OPTIONS)
    assert reporter.notes == []
    study.curve(run_copy_path, reporter=reporter, **FRAME_CURVE_OPTIONS)
    assert reporter.notes == ["Resuming: 2 of 6 samples are already evaluated."]


def test_curve_succeeds_on_read_only_run(run_path, monkeypatch):
    def raise_read_only_error(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    expected_table = study.curve(run_path, **FRAME_CURVE_OPTIONS).table
    monkeypatch.setattr(Directory, "write_bytes", raise_read_only_error)
    monkeypatch.setattr(Directory, "delete_file", raise_read_only_error)
    assert study.curve(run_path, **FRAME_CURVE_OPTIONS).table.equals(expected_table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "chlid"}, "No document has the metadata key 'chlid'. The available keys are: age, child"),
        ({"tokens": 10**6}, "lower value for tokens"),
        ({"tokens": [1e3]}, "integers of at least 100"),
        ({"tags": ["NOUN"]}, "at least 2 tags"),
        ({"tags": ["NOUN", "NN"]}, "No word has the tag NN"),
        ({"methods": "word2vec"}, "one or more of both"),
        ({"bands": {"age": [30, 20]}}, "strictly increasing"),
        ({"bands": {"age": [1, 2]}}, "No document matches"),
    ],
)
def test_curve_rejects_invalid_options(run_path, options, message):
    with pytest.raises(InputError, match=message):
        study.curve(run_path, **options)


def test_curve_rejects_untagged_corpus(multi_chunk_run):
    with pytest.raises(InputError, match="the corpus has none"):
        study.curve(multi_chunk_run)


def test_curve_guide_commands_write_tables_and_figures(archive_path, run_cli):
    for arguments in read_commands("docs/guides/curves.md"):
        # The last occurrence of an option overrides the guide's value.
        extra_options = ["--tokens=500", "--workers=0"] if arguments[0] == "curve" else []
        run_cli(*(archive_path if argument == "Manchester.zip" else argument for argument in arguments), *extra_options)

    table = pl.read_csv("curve.tsv", separator="\t")
    assert table.columns[:6] == ["group", "tokens", "method", "ari", "accuracy", "completeness"]
    assert len(table) == 15
    assert Path("curve.png").exists()
    assert Path("ages.pdf").exists()
    Path("curve.tsv").unlink()
    assert (
        "curve-summary.tsv already exists"
        in run_cli("curve", "--run", "runs/childes", "--out", "curve.tsv", expected_status=1).stderr
    )
