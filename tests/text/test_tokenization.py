"""Token boundaries and word types across languages and typographic variants, tested through ingest."""

import importlib.util
import sys
import types

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from reporters import RecordingReporter
from run_files import read_corpus_words

from srlex.formats.corpus import splits
from srlex.formats.corpus.readers import plain_text
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.errors import InputError
from srlex.store.normalization import normalize_text

UNSPACED_TEXTS = {
    "zh": "我们明天去图书馆看书，然后回家吃饭。",
    "ja": "わたしは学生です。\n本を読みます。",
    "th": "วันนี้อากาศดีมากเราจึงไปเดินเล่นที่สวน แล้วกลับบ้าน",
    "km": "ថ្ងៃនេះអាកាសធាតុល្អណាស់យើងទៅដើរលេង",
}


def write_text_file(directory, text):
    path = directory / "t.txt"
    path.write_bytes(text.encode())
    return path


def tokenize_text(directory, text, **settings):
    """Ingest `text` into `directory / "run"`, and return its word types without the first and last `<eos>`."""
    ingest_settings = IngestSettings(tagger="none", validation_share=0, **settings)
    manifest = ingest(directory / "run", write_text_file(directory, text), ingest_settings, force=True)
    corpus = open_run(directory / "run").corpus
    words = read_corpus_words(corpus)
    assert manifest.summary["tokens"] == len(words) - words.count("<eos>")
    return words[1:-1]


@pytest.mark.parametrize("language", ["en", "de", "fr", "wo"])
def test_tokenizer_splits_at_dashes_and_ellipses_next_to_punctuation(tmp_path, language):
    dashes = ["--", "---", "—", "–", "―", "...", "....", "…"]
    closing_marks = ["", *',;!?)]"”»', '!"']
    opening_marks = ["", *'(["“«_']
    chunks = []
    expected = []
    for closing_mark in closing_marks:
        for dash in dashes:
            for opening_mark in opening_marks:
                chunks.append(f"left{closing_mark}{dash}{opening_mark}right")
                expected += ["left", *closing_mark, dash, *opening_mark, "right"]
    assert tokenize_text(tmp_path, " ".join(chunks), language=language) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("went.--The --to end-- 1861–1865", "went . -- the -- to end -- 1861 – 1865"),
        ("thanks—[applause]—to", "thanks — [ applause ] — to"),
        ('late;-so "unity"-must said-"Go"', 'late ; - so " unity " - must said - " go "'),
        ("(http://example.org/a--b..c) :-) Mr.--no", "( http://example.org/a--b..c ) :-) mr. -- no"),
        ("<unk>--<unk>, (<unk>)<unk>s", "<unk> -- <unk> , ( <unk> ) <unk> s"),
    ],
)
def test_tokenizer_splits_at_dashes_but_preserves_urls_and_special_cases(tmp_path, text, expected):
    assert tokenize_text(tmp_path, text) == expected.split()


@pytest.mark.parametrize(
    ("language", "word", "variants"),
    [
        ("en", "official", ["of\u00adfi\u00adcial", "oﬃcial", "ofﬁcial", "offi\u00ad\ncial", "offi\u00ad \r\n  cial"]),
        ("en", "mark", ["\u200emark\u200f", "ma\u2060rk", "\u202bmark\u202c", "\u2066mark\u2069", "ｍａｒｋ"]),
        ("de", "auflage", ["Auf\u200clage", "Auf\u200dlage", "Auﬂage"]),
        ("de", "e-mail", ["E\u2010Mail", "E\u2011Mail"]),
        ("uk", "м'яч", ["м’яч", "мʼяч", "м`яч", "Мʼяч"]),
        ("fa", "کتاب", ["\u0643تاب", "کتـــاب", "\ufedb\ufe98\ufe8e\ufe8f", "کتاب\u200c"]),
        ("fa", "می\u200cرود", ["م\u064a\u200cرود", "می\u200c\u200cرود", "می\u200f\u200cرود"]),
        ("ro", "știință", ["ştiinţă", "s\u0327tiint\u0327a\u0306"]),
    ],
)
@pytest.mark.parametrize("tokenizer", ["spacy", "whitespace"])
def test_tokenizer_maps_typographic_variants_to_one_word_type(tmp_path, language, word, variants, tokenizer):
    tokens = tokenize_text(tmp_path, " ".join([word, *variants]), language=language, tokenizer=tokenizer)
    assert tokens == [word] * (len(variants) + 1)
    corpus = open_run(tmp_path / "run").corpus
    assert {corpus.normalize_word(variant) for variant in variants if "\n" not in variant} == {word}


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("fa", ["می\u200cرود", "میرود"]),
        ("hi", ["क्\u200dष", "क्\u200cष", "क्ष"]),
        ("ar", ["على", "علي"]),
        ("nv", ["ha\u02bc", "ha'"]),
        ("en", ["👩\u200d🔬", "œuvre", "x²", "x2"]),
    ],
)
def test_tokenizer_preserves_contrastive_spellings(tmp_path, language, words):
    assert tokenize_text(tmp_path, " ".join(words), language=language, tokenizer="whitespace") == words


@given(st.text("aе\u0301ş`’ \u00ad\u200b\u200c\u200d\u200fكیـَﬁｶﾞ"), st.sampled_from(["en", "fa", "uk", "ro"]))
@example("\u0643\u200c\u200d\u0640", "fa")
def test_normalize_text_is_idempotent(text, language):
    normalized_text = normalize_text(text, language)
    assert normalize_text(normalized_text, language) == normalized_text


@pytest.mark.parametrize("block_length", range(5, 12))
def test_ingest_joins_soft_hyphenated_word_across_read_boundaries(tmp_path, monkeypatch, block_length):
    monkeypatch.setattr(splits, "MIN_GROUP_BYTES", block_length)
    monkeypatch.setattr(plain_text, "BLOCK_LENGTH", block_length)
    monkeypatch.setattr(plain_text, "HEAD_LENGTH", block_length)
    tokens = tokenize_text(tmp_path, "a ab\u00ad\r\ncd " * 9, tokenizer="whitespace", boundary="line")
    assert tokens == ["a", "abcd"] * 9


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("İyi IŞIK", {"language": "tr"}, "iyi ışık"),
        ("İyi IŞIK", {"language": "TR-tr"}, "iyi ışık"),
        ("İyi IŞIK", {"language": "tr", "lowercase": False}, "İyi IŞIK"),
        ("don't", {"language": "eng"}, "do n't"),
        ("Xam-xam, «ku's» la.", {"language": "wo"}, "xam-xam , « ku's » la ."),
        ("Xam-xam, «ku's» la.", {"language": "wol"}, "xam-xam , « ku's » la ."),
        ("Xam-xam, «ku's» la.", {"language": "xx"}, "xam-xam , « ku's » la ."),
    ],
)
def test_tokenizer_applies_rules_of_language_code(tmp_path, text, settings, expected):
    assert tokenize_text(tmp_path, text, **settings) == expected.split()


def test_tokenizer_rejects_language_name_instead_of_code(tmp_path):
    with pytest.raises(InputError, match="code such as en"):
        tokenize_text(tmp_path, "text", language="english")


@pytest.mark.parametrize(("language", "expects_note"), [("sp", True), ("es", False), ("xx", False)])
def test_ingest_reports_language_without_spacy_rules(run_cli, tmp_path, language, expects_note):
    output = run_cli("ingest", write_text_file(tmp_path, "a b"), f"--set=ingest.language={language}").output
    assert ("no rules for ingest.language" in output) == expects_note


def test_segmenter_splits_words_and_preserves_unk_token(tmp_path):
    tokens = tokenize_text(tmp_path, "我们<unk>去公园……散步 <unk>", language="zh")
    assert tokens == ["我们", "<unk>", "去", "公园", "……", "散步", "<unk>"]


def test_missing_segmenter_error_contains_package(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sudachipy", None)
    with pytest.raises(InputError, match="pip install sudachipy"):
        tokenize_text(tmp_path, "text", language="ja")


def test_failing_segmenter_error_includes_cause(tmp_path, monkeypatch):
    def raise_missing_library(*_):
        raise RuntimeError("libmecab.so could not be found")

    monkeypatch.setitem(sys.modules, "natto", types.ModuleType("natto"))
    vars(sys.modules["natto"]).update(MeCab=raise_missing_library, MeCabError=RuntimeError)
    with pytest.raises(InputError, match=r"mecab-ko.*tokenizer=whitespace.*libmecab"):
        tokenize_text(tmp_path, "텍스트", language="ko")


@pytest.mark.parametrize("text_language", UNSPACED_TEXTS)
@pytest.mark.parametrize("settings", [{}, {"tokenizer": "whitespace"}, {"language": "km"}])
def test_tokenizer_rejects_unspaced_text_without_segmenter(tmp_path, text_language, settings):
    with pytest.raises(InputError, match=r"t\.txt has no spaces.*ingest\.language"):
        tokenize_text(tmp_path, UNSPACED_TEXTS[text_language], **settings)


@pytest.mark.parametrize(
    "text", ["我们 明天 去 中华人民共和国 的 图书馆 看 书 ， 然后 回 家 吃 饭 。", "วันนี้ อากาศ ดี มาก"]
)
def test_tokenizer_accepts_presegmented_text_in_unspaced_script(tmp_path, text):
    assert tokenize_text(tmp_path, text, tokenizer="whitespace") == text.split()


def test_tokenizer_replaces_quoted_unspaced_sentence_with_unk(tmp_path):
    tokens = tokenize_text(tmp_path, "It is 北京 . " * 30 + "He wrote 我们明天去图书馆看书然后回家吃饭 there")
    assert tokens[2] == "北京"
    assert tokens[-3:] == ["wrote", "<unk>", "there"]


@pytest.mark.skipif(not importlib.util.find_spec("en_core_web_sm"), reason="requires en_core_web_sm")
@pytest.mark.parametrize(
    ("text", "settings", "expected_tagger"),
    [
        ("Xale bi dafa bëgg a dem ca dëkk ba, waaye am na liggéey. ", {}, None),
        ("Het kind is met de trein naar de stad gegaan, en we zijn er ook geweest. ", {}, None),
        ("Se cyning wæs on þære byrig mid ðam folce. ", {"tagger": "en_core_web_sm"}, None),
        (
            "Se cyning wæs on þære byrig mid ðam folce. ",
            {"tagger": "en_core_web_sm", "language": "ang"},
            "en_core_web_sm",
        ),
        ("More juice. Where's your cup? Look, a big dog. ", {}, "en_core_web_sm"),
    ],
)
def test_ingest_skips_tagger_if_text_does_not_match_language(tmp_path, text, settings, expected_tagger):
    reporter = RecordingReporter()
    path = write_text_file(tmp_path, text * 9)
    summary = ingest(tmp_path / "run", path, IngestSettings(**settings), reporter=reporter).summary
    assert summary["tags"] == expected_tagger
    assert bool(summary["tagged_tokens"]) == bool(expected_tagger)
    has_note = any("stop words of ingest.language=en" in note for note in reporter.notes)
    assert has_note == (expected_tagger is None)
