"""Test reading CHAT transcripts: their markup, speakers, ages and %mor tiers."""

import pytest
from run_files import read_corpus_words

from srlex import study
from srlex.formats.corpus.readers.chat_mor import align_tier_tags, get_universal_tag
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.errors import InputError

DEFAULT_UTTERANCES = "*ANN:\tjuice .\n*MOT:\tmore ?\n*FAT:\tno !\n"
UTTERANCES_WITH_MOR_TIERS = (
    "*MOT:\tshe's xxx here , Anne „ isn't she ?\n"
    "%mor:\tpro:sub|she~v:cop|be&3S adv:loc|here n:prop|Anne end|end\n\tv:cop|be&3S~neg|not pro:sub|she ?\n"
    "*MOT:\t<the big> [/] the 0big dog +...\n%mor:\tdet|the 0adj|big n|dog +...\n"
    "*ANN:\tone two .\n%mor:\tdet:num|one .\n"
    "*FAT:\tno .\n"
)
MOR_SEQUENCES = ["she's <unk> here , anne , isn't she ?", "the dog .", "one two .", "no ."]


def build_transcript(utterances=DEFAULT_UTTERANCES, age="2;06.", headers=""):
    return (
        "@UTF8\n@Begin\n@Languages:\teng\n@Participants:\tANN Anne Target_Child, MOT Mother, FAT Father\n"
        f"@ID:\teng|toy|ANN|{age}|female|||Target_Child|||\n@ID:\teng|toy|MOT|30;||||Mother|||\n"
        f"@ID:\teng|toy|FAT|||||Father|||\n{headers}{utterances}@End\n"
    )


def build_mother_transcript(main_tiers):
    return build_transcript("".join(f"*MOT:\t{tier}\n" for tier in main_tiers))


def ingest_transcripts(directory, *transcripts, **settings):
    """Ingest one file for each transcript into `directory / "run"`. Return the sequences and the summary's counts."""
    paths = [directory / f"{index}.cha" for index in range(len(transcripts))]
    for path, transcript in zip(paths, transcripts, strict=True):
        path.write_bytes(transcript.encode())
    manifest = ingest(directory / "run", paths, IngestSettings(tagger="none", tokenizer="whitespace", **settings))
    corpus = open_run(directory / "run").corpus
    text = " ".join(read_corpus_words(corpus))
    sequences = [sequence.strip() for sequence in text.split("<eos>")[1:-1]]
    return sequences, manifest.summary["counts"]


def test_chat_reader_removes_markup(tmp_path):
    expected_by_tier = {
        "I want xxx now .": "i want <unk> now .",
        "yyy [=! cries] www xxx@a up .": "<unk> <unk> <unk> up .",
        "<I xxx> [/] I want (.) &-um &=laughs (be)cause .": "i want because .",
        "goed [: went] [* m] 0to doggy@c .": "went doggy .",
        "o:h thank+you ‡ Mum↑ +...": "oh thank_you , mum .",
        "⌈ba^nana⌉ „ isn't it +/?": "banana , isn't it ?",
        "a long\n\tline . \x15100_200\x15": "a long line .",
        "here's null .\n%mor:\tadv|here~aux|be noun|null .": "here's null .",
        "one two three .\n%mor:\tnum|one .": "one two three .",
    }
    transcript = build_mother_transcript([*expected_by_tier, "xxx .", "0 [=! nods] ."])
    sequences, counts = ingest_transcripts(tmp_path, transcript)
    assert sequences == list(expected_by_tier.values())
    assert counts["utterances_without_words"] == 2


def test_chat_reader_removes_codes_that_pylangacq_does_not_parse(tmp_path):
    expected_by_tier = {
        "say <no way> [@s] now [@s:spa] .": "say no way now .",
        "<no way> [@s] [/] yes .": "yes .",
        "the dog$n can run$v:intr xxx$n .": "the dog can run <unk> .",
        "he [=!cries] went [a future\n\tcode] 0*aux home+...": "he went home .",
        "⁑so ⁕big⤇ a↻nd ⌈2 wide⌉2 .": "so big and wide .",
    }
    sequences, _ = ingest_transcripts(tmp_path, build_mother_transcript(expected_by_tier))
    assert sequences == list(expected_by_tier.values())


@pytest.mark.parametrize(
    ("settings", "expected_sequences"),
    [
        ({}, ["juice .", "more ?", "no !"]),
        ({"chat_roles": ("mother", "Father", "Investigator")}, ["more ?", "no !"]),
        ({"chat_roles": ("target child",)}, ["juice ."]),
        ({"chat_roles": ("MOT", "GRA")}, ["more ?"]),
        ({"chat_exclude_roles": ("Target_Child",)}, ["more ?", "no !"]),
        ({"chat_roles": ("Mother", "Father"), "chat_exclude_roles": ("FAT",)}, ["more ?"]),
        # In `ingest.chat_roles`, `*` is a literal character. It is a wildcard only in `ingest.where`.
        ({"chat_roles": ("MOT", "F*")}, ["more ?"]),
    ],
)
def test_role_settings_select_speakers(tmp_path, settings, expected_sequences):
    sequences, counts = ingest_transcripts(tmp_path, build_transcript(), **settings)
    assert sequences == expected_sequences
    assert counts.get("utterances_of_other_speakers", 0) == 3 - len(expected_sequences)


@pytest.mark.parametrize("is_concatenated", [False, True])
def test_age_settings_select_transcripts(tmp_path, is_concatenated):
    date_headers = "@Birth of ANN:\t01-JAN-1990\n@Date:\t01-MAR-1992\n"
    transcripts = [
        build_transcript("*MOT:\tyoung .\n", "1;11.20"),
        build_transcript("*MOT:\tlowest .\n", "2;00."),
        build_transcript("*MOT:\thighest .\n", "2;06.00"),
        build_transcript("*MOT:\told .\n", "2;06.10"),
        build_transcript("*MOT:\tunknown .\n", ""),
        build_transcript("*MOT:\tdated .\n", "", date_headers),
    ]
    if is_concatenated:
        transcripts = ["".join(transcripts)]
    sequences, counts = ingest_transcripts(tmp_path, *transcripts, chat_min_age=24, chat_max_age=30)
    assert sequences == ["lowest .", "highest .", "dated ."]
    assert counts["transcripts_outside_the_ages"] == 2
    assert counts["transcripts_without_an_age"] == 1


def test_chat_settings_do_not_exclude_other_formats(ingest_corpus, write_file):
    paths = [write_file("a.cha", build_transcript()), write_file("b.txt", "plain text")]
    tokens = ingest_corpus(*paths, chat_roles=("Mother",), chat_max_age=30)
    assert tokens == "<eos> more ? <eos> plain text <eos>"


def test_chat_reader_accepts_bom_crlf_and_spaces_for_tabs(tmp_path):
    transcript = "\ufeff" + build_transcript().replace("\t", " ").replace("\n", " \r\n")
    sequences, _ = ingest_transcripts(tmp_path, transcript, chat_roles=("Mother",), chat_max_age=30)
    assert sequences == ["more ?"]


@pytest.mark.parametrize(
    ("transcript", "settings", "expected_message"),
    [
        ("Just some prose.\n", {}, r"0\.cha: not a CHAT transcript"),
        (build_transcript(), {"chat_roles": ("Mohter",)}, "'Mohter', which is not a CHAT role.* match is 'Mother'"),
        (build_transcript("*BOB:\thi .\n"), {"chat_exclude_roles": ("Child",)}, r"0\.cha: .* role of the speaker BOB"),
        (build_transcript(), {"chat_roles": ("Teacher",)}, r"no words.*utterances of other speakers \(3\)"),
    ],
)
def test_ingest_rejects_invalid_transcript_or_role_setting(tmp_path, transcript, settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        ingest_transcripts(tmp_path, transcript, **settings)


@pytest.mark.parametrize(
    ("item", "expected_tag"),
    [
        ("pro:sub|she~v:cop|be&3S", "PRON"),
        ("mod|can~neg|not", "AUX"),
        ("v|let~pro:obj|us", "VERB"),
        ("pro:dem|that~cop|be&3S", "PRON"),
        ("n:prop|Anne~poss|s", "PROPN"),
        ("det:art|le$n|ami&m", "NOUN"),
        ("n|+n|bed+n|room", "NOUN"),
        ("un#v|tie-PAST", "VERB"),
        ("n:gerund|go-PRESP", "VERB"),
        ("part|get&PERF", "VERB"),
        ("inf|come-INF", "VERB"),
        ("inf|to", "PART"),
        ("part|not", "PART"),
        ("det:num|two", "NUM"),
        ("conj:coo|and", "CCONJ"),
        ("conj|because", "SCONJ"),
        ("verb|go-Part-Pres-S", "VERB"),
        ("propn|Mommy", "PROPN"),
        ("n|back^n:pt|back", "NOUN"),
        ("n|back^adv|back", ""),
        ("zz|what", ""),
        ("cm|cm", None),
        ("0aux|be", None),
        ("+...", None),
    ],
)
def test_get_universal_tag_converts_mor_category(item, expected_tag):
    assert get_universal_tag(item) == expected_tag


@pytest.mark.parametrize(
    ("word", "item", "expected_tag"),
    [
        ("l'eau", "det|le-Def~noun|eau-Fem", "NOUN"),
        ("l'eau", "det:art|le$n|eau&f", "NOUN"),
        ("j'ai", "pron|moi-S1~verb|avoir-Fin", "VERB"),
        ("C’est", "pron|ce~aux|être-Fin", "AUX"),
        ("qu'est-ce", "pron|que~aux|être~pron|ce", "AUX"),
        ("qu'j'aime", "sconj|que~pron|moi~verb|aimer", "VERB"),
        ("dell'acqua", "adp|di~det|il~noun|acqua", "NOUN"),
        ("babayit", "adp|be~det|ha~noun|bayit", "NOUN"),
        ("du", "adp|de~det|le", "ADP"),
        ("donne-m'en", "verb|donner~pron|moi~pron|en", "VERB"),
        ("I'm", "pron|I~aux|be", "PRON"),
        ("that's", "det|that~v|be&3S", "DET"),
        ("get'em", "verb|get~pron|they", "VERB"),
        ("woof", "o|woof", "INTJ"),
        ("gumma", "c|gumma", "X"),
        ("b", "l|b", "NOUN"),
    ],
)
def test_align_tier_tags_uses_tag_of_clitic_host(word, item, expected_tag):
    tags, _ = align_tier_tags([word], item)
    assert tags == [expected_tag]


def test_chat_reader_tags_aligned_utterances_and_keeps_unaligned_ones(tmp_path):
    sequences, counts = ingest_transcripts(tmp_path, build_transcript(UTTERANCES_WITH_MOR_TIERS))
    assert sequences == MOR_SEQUENCES
    corpus = open_run(tmp_path / "run").corpus
    tag_names = ("-", *corpus.tag_set)
    tag_ids = corpus.read_tokens(field="tags")[corpus.read_tokens() != corpus.eos_id]
    tags = " ".join(tag_names[tag_id] for tag_id in tag_ids)
    assert tags == "PRON - ADV PUNCT PROPN PUNCT AUX PRON PUNCT DET NOUN PUNCT - - - - -"
    assert counts["utterances_tagged_by_their_%mor_tier"] == 2
    assert counts["utterances_whose_%mor_tier_does_not_align"] == 1
    assert counts["utterances_without_a_%mor_tier"] == 1


def test_mor_counters_omit_utterances_excluded_by_where(tmp_path):
    _, counts = ingest_transcripts(tmp_path, build_transcript(UTTERANCES_WITH_MOR_TIERS), where=("role=Mother",))
    assert "utterances_whose_%mor_tier_does_not_align" not in counts


def test_chat_reader_ignores_mor_tiers_when_tag_column_is_none(tmp_path):
    sequences, _ = ingest_transcripts(tmp_path, build_transcript(UTTERANCES_WITH_MOR_TIERS), tag_column="none")
    assert sequences == MOR_SEQUENCES
    assert open_run(tmp_path / "run").corpus.summary["tags"] is None


def test_chat_reader_stores_child_age_and_speaker_metadata(tmp_path):
    transcripts_by_path = {
        "toy/anne/1.cha": build_transcript(),
        # 2.cha declares no name for the child, so the reader uses the name of the directory, "anne".
        "toy/anne/2.cha": build_transcript(age="3;00.").replace("ANN Anne ", "ANN "),
        "other/anne/1.cha": build_transcript(age="").replace("|toy|", "|other|"),
    }
    for relative_path, transcript in transcripts_by_path.items():
        path = tmp_path / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(transcript)
    run_path = tmp_path / "run"
    manifest = ingest(run_path, tmp_path, IngestSettings(tagger="none", chat_exclude_roles=("Father",)))
    assert manifest.summary["counts"]["transcripts_whose_child_is_named_by_the_folder"] == 1
    assert study.documents(run_path, by="child").rows() == [("Anne (other)", 2, 4), ("Anne (toy)", 4, 8)]
    groups = study.documents(run_path, by=["age", "speaker", "role"], where="speaker=MOT")
    assert groups["group"].to_list() == ["30 / MOT / Mother", "36 / MOT / Mother"]
    assert study.examples(run_path, "more", where="age>=36")["source", "document"].rows() == [("toy/anne/2.cha", 2)]
    assert study.examples(run_path, "more", where="age>=99").is_empty()


def test_describe_command_reports_chat_selection_settings(run_cli, tmp_path):
    (tmp_path / "a.cha").write_text(build_transcript(UTTERANCES_WITH_MOR_TIERS))
    assignments = ("chat_exclude_roles=Target_Child", "chat_min_age=24", "chat_max_age=36.5", "shuffle=true")
    set_options = [f"--set=ingest.{assignment}" for assignment in assignments]
    run_cli("ingest", "a.cha", *set_options, "--where", "speaker!=FAT", "--max-tokens", 99)
    methods_section, _, _ = run_cli("describe").output.partition("ingest: finished")
    methods_text = " ".join(methods_section.split())
    assert "Target_Child was excluded" in methods_text
    assert "at least 24 and at most 36.5 months" in methods_text
    assert "speaker!=FAT" in methods_text
    assert "first 99 tokens" in methods_text
    assert "were shuffled" in methods_text
    assert "%mor tiers of 2 utterances" in methods_text
