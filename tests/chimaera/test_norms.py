"""Reading a table of feature norms."""

import pytest

from srlex.chimaera import PAPER_GRAMMAR, NormsSettings
from srlex.chimaera.norms import read_norms
from srlex.store.errors import InputError


def read_norms_text(directory, text, **settings):
    path = directory / "norms.csv"
    path.write_bytes(text.encode())
    return read_norms(path, PAPER_GRAMMAR, NormsSettings(**settings))


@pytest.mark.parametrize(
    "text",
    [
        "word,pos,a,b\nnull,NOUN,0.5,-1\nNA,NOUN,2,1\n007,VERB,0,3\n",
        "\ufeffMy ratings\r\n\r\nWord;POS;a;b\r\nnull;n.;500,0;−1\r\nNA;Noun;2 000;１\r\n;;;\r\n007 ;v;0;3\r\n",
        ',word,pos,a,b,comment\n0,null,N,500,-1,odd\n1,NA,N,"2,000.0",1,\n2,007,V,0,3,\n',
    ],
)
def test_read_norms_returns_same_lexicon_for_each_csv_dialect(tmp_path, text):
    lexicon = read_norms_text(tmp_path, text)
    assert lexicon.group_words_by_class() == {"NOUN": ["null", "NA"], "VERB": ["007"]}
    assert lexicon.vectors.tolist() == [[0.25, 0], [1, 0.5], [0, 1]]


def test_read_norms_applies_column_and_class_settings(tmp_path):
    lexicon = read_norms_text(
        tmp_path,
        "No,Item,WC,a,b,c,length\n1,cat,1,1,,2,3\n2,run,2,2,5,0,3\n3,red,3,,,,3\n",
        word_column="item",
        class_column="wc",
        classes={"NOUN": ("1",), "VERB": ("2",)},
        features=("A..c",),
        exclude=("b",),
    )
    assert lexicon.words == ("cat", "run")
    assert lexicon.vectors.tolist() == [[0.5, 1], [1, 0]]
    assert "in no template: '3'" in lexicon.notes[-1]


def test_read_norms_reports_excluded_words(tmp_path):
    noun_rows = "".join(f"w{index},N,{index}\n" for index in range(30))
    lexicon = read_norms_text(tmp_path, f"word,pos,a\n{noun_rows}run,V,1\nuse,N,1\nuse,V,2\nwho,N,1\ngap,V,NA\n")
    assert lexicon.group_words_by_class()["VERB"] == ["run"]
    assert len(lexicon.words) == 31
    assert "'use', 'who'" in lexicon.notes[-2]
    assert "missing value: 'gap'" in lexicon.notes[-1]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("item,pos,a\ncat,N,1\n", {}, "norms.word_column"),
        ("word,pos,a\ncat,1,1\n", {}, "contains '1'.*norms.classes.NOUN"),
        ("word,pos,a\n", {}, "no word of class NOUN"),
        ("word,pos,a\ncat,N,1\nrun,V,\n", {}, "line 3, column 'a'.*norms.exclude=a"),
        ("word,pos,a\ncat,N,1\nrun,V,inf\n", {}, "line 3, column 'a': 'inf'"),
        ("word,pos,a\ncat,N,x\nrun,V,y\n", {}, "no numeric feature column"),
        ("word,pos,a\nuse,N,1\nuse,V,2\n", {}, "one row"),
        ("word;pos;a\ncat;N;1,234\nrun;V;2\n", {}, "line 2.*decimals or thousands"),
        ("word;pos;a\ncat;N;1.500\nrun;V;2,5\ngo;V;0.5\n", {}, "line 2.*decimals or thousands"),
        ("word,pos,a\ncat,N,1\nrun,V,2\n", {"features": ("a..z",)}, "no column 'z'"),
    ],
)
def test_read_norms_rejects_invalid_table(tmp_path, text, settings, message):
    with pytest.raises(InputError, match=message):
        read_norms_text(tmp_path, text, **settings)
