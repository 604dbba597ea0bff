"""The parts of the train stage that all learners share: the vocabulary, the held-out loss and the resource checks."""

import numpy as np
import pytest
from toy import generate_toy_sentences, write_conllu

from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.errors import InputError, ResourceError
from srlex.train import TrainSettings, train
from srlex.train.vocabulary import EOS_ID, UNK_ID

INGEST_SETTINGS = IngestSettings(tokenizer="whitespace", boundary="line", tagger="none", validation_share=0)
LINES = ["a x b"] * 7 + ["c x d"] * 3 + ["a x b " * 30 + "d", "b", "d c"]


def ingest_lines(tmp_path, lines):
    """Ingest `lines` as one sequence each, and return the path of the run."""
    (tmp_path / "text.txt").write_text("\n".join(lines))
    ingest(tmp_path / "run", tmp_path / "text.txt", INGEST_SETTINGS)
    return tmp_path / "run"


def test_held_out_loss_equals_cross_entropy_of_discounted_validation_successors(trained_run):
    run = open_run(trained_run)
    gamma = 0.5
    table = run.to_dask(gamma).compute().astype(float) * (1 - gamma)
    id_map = dict(run.vocabulary.select("corpus_id", "id").drop_nulls().iter_rows())
    id_map[run.corpus.eos_id] = EOS_ID
    tokens = [id_map.get(corpus_id, UNK_ID) for corpus_id in run.corpus.read_tokens("validation")]
    loss_sum = 0
    weight_sum = 0
    for position, word_id in enumerate(tokens):
        for lag, successor_id in enumerate(tokens[position + 1 : position + 40]):
            loss_sum -= gamma**lag * np.log(table[word_id, successor_id])
            weight_sum += gamma**lag
            if successor_id == EOS_ID:
                break
    stored_loss = run.table("model/held_out.parquet").filter(matrix="sr", gamma=gamma, band="all")["loss"].item()
    assert stored_loss == pytest.approx(loss_sum / weight_sum, abs=1e-4)


def shuffle_tags(sentences):
    all_tags = [tag for sentence in sentences for _, tag in sentence]
    shuffled_tags = iter(np.random.default_rng(0).permutation(all_tags))
    return [[(word, next(shuffled_tags)) for word, _ in sentence] for sentence in sentences]


def compute_sr_checksums(run_path, sentences, unknown, **train_settings):
    """Train on tagged `sentences`, and return the checksums of the files in `sr.zarr`."""
    ingest(run_path, write_conllu(run_path.with_suffix(".conllu"), sentences), INGEST_SETTINGS)
    manifest = train(run_path, TrainSettings(unknown=unknown, min_count=20, **train_settings))
    return {path: checksum for path, checksum in manifest.files.items() if path.startswith("sr.zarr")}


@pytest.mark.parametrize("train_settings", [{}, {"learner": "fitted", "hidden": 32, "fitted_steps": 5}])
def test_tags_do_not_affect_srs_with_single_unknown_token(tmp_path, train_settings):
    sentences = generate_toy_sentences(300)
    checksums = compute_sr_checksums(tmp_path / "original", sentences, "single", **train_settings)
    assert compute_sr_checksums(tmp_path / "shuffled", shuffle_tags(sentences), "single", **train_settings) == checksums


def test_tags_determine_unk_tokens_when_unknown_setting_is_pos(tmp_path):
    sentences = generate_toy_sentences(300)
    checksums = compute_sr_checksums(tmp_path / "original", sentences, "pos")
    assert compute_sr_checksums(tmp_path / "shuffled", shuffle_tags(sentences), "pos") != checksums
    run = open_run(tmp_path / "original")
    nouns = [word for sentence in sentences for word, tag in sentence if tag == "NOUN"]
    unknown_noun_count = sum(noun not in run for noun in nouns)
    assert unknown_noun_count > 0
    assert run.vocabulary.filter(word="UNK_NOUN")["count"].item() == unknown_noun_count


def test_vocabulary_includes_keep_words_below_min_count(tmp_path):
    word_list_path = tmp_path / "keep.txt"
    word_list_path.write_text("Rare\nabsent\n")
    run_path = ingest_lines(tmp_path, [*LINES, "rare"])
    train(run_path, TrainSettings(learner="exact", vocabulary_size=5, min_count=5, keep_words=str(word_list_path)))
    assert open_run(run_path).words == ["<eos>", "<unk>", "x", "b", "rare"]


def test_train_rejects_corpus_without_words_above_min_count(tmp_path):
    run_path = ingest_lines(tmp_path, ["a b c"])
    with pytest.raises(InputError, match=r"too small.*min_count"):
        train(run_path, TrainSettings(learner="exact", min_count=10))


def test_train_rejects_pos_value_of_unknown_setting_without_token_tags(tmp_path):
    run_path = ingest_lines(tmp_path, LINES)
    with pytest.raises(InputError, match=r"ingest\.tag_all"):
        train(run_path, TrainSettings(learner="exact", min_count=1, unknown="pos"))


def test_train_rejects_job_that_exceeds_memory_limit(tmp_path, monkeypatch):
    run_path = ingest_lines(tmp_path, LINES)
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 3e8)
    with pytest.raises(ResourceError, match=r"needs about 3\d\d\.\d MB.*this machine has 300\.0 MB"):
        train(run_path, TrainSettings(learner="exact", min_count=1))
