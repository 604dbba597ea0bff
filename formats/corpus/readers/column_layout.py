"""Detect the word column and the tag column of a file with one token on each line."""

import re
from collections import Counter
from dataclasses import dataclass

from ....store.errors import InputError
from ...text_files import HEAD_LENGTH
from ..options import ReaderOptions

CONLLU_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
# Matches a line of a vertical file that consists of one XML tag.
MARKUP_LINE = re.compile(r"<(?!unk>|eos>)[/!?]?(?P<element>[A-Za-z-][\w:.-]*)[^\t]*>")
# The column names that `word_column="auto"` and `tag_column="auto"` select, in order of preference.
_WORD_COLUMN_NAMES = ("form", "word")
_TAG_COLUMN_NAMES = ("upos", "xpos", "pos", "tag")
_COLUMN_DECLARATION = re.compile(
    r"^(?:# *global\.columns *=|<!-- *#vrt positional-attributes:) *(?P<names>.*?) *(?:-->)?$", re.MULTILINE
)
_TOKEN_ID = re.compile(r"\d+(?:[-.]\d+)?")
_ENTITY_LABEL_OR_NUMBER = re.compile(r"O|[BI]-.+|\d+")


@dataclass(frozen=True, kw_only=True)
class ColumnLayout:
    """The columns of a file with one token on each line.

    Attributes:
        has_token_ids: Whether each line starts with the token's number in its sentence, as in CoNLL.
        column_count: The number of columns.
        word_index: The index of the word column, counted from 0.
        tag_index: The index of the tag column, or None if no tags are read.
        has_conllu_columns: Whether the columns are exactly `CONLLU_COLUMNS`.
    """

    has_token_ids: bool
    column_count: int
    word_index: int
    tag_index: int | None
    has_conllu_columns: bool


def split_cells(line: str) -> list[str]:
    """Return the tab-separated cells of a line, which are `[""]` for a blank line.

    Args:
        line: The line. A leading byte-order mark, leading spaces and trailing whitespace are removed.
    """
    return line.lstrip("\ufeff ").rstrip().split("\t")


def is_comment(cells: list[str], *, has_token_ids: bool) -> bool:
    """Return whether a line is a comment.

    Args:
        cells: The line's cells.
        has_token_ids: Whether lines start with an id. If not, a line may start with the word `#` or a hashtag, so a
            comment needs a space after its `#`.
    """
    return cells[0].startswith("#" if has_token_ids else "# ")


def detect_column_layout(head: str, file_name: str, format_name: str, options: ReaderOptions) -> ColumnLayout | None:
    """Determine a file's columns from its declaration, or else from its first lines.

    Args:
        head: The first `HEAD_LENGTH` characters of the file.
        file_name: The file's name, for error messages.
        format_name: "conllu" or "vertical".
        options: Supplies `word_column` and `tag_column`.

    Returns:
        The layout, or None if the file has no tokens.

    Raises:
        InputError: If the file has another format, has no word forms, or does not identify its tag column.
    """
    lines = head.split("\n")
    if len(head) == HEAD_LENGTH:
        # Drop the last line, which may be incomplete because `head` was truncated to `HEAD_LENGTH` characters.
        lines.pop()
    all_rows = [split_cells(line) for line in lines]
    rows = [cells for cells in all_rows if _is_token_row(cells, format_name)]
    if not rows and len(head) < HEAD_LENGTH:
        return None

    declaration = _COLUMN_DECLARATION.search(head)
    if declaration:
        column_names = [name.rstrip("/").lower() for name in declaration["names"].split()]
    else:
        column_names = _infer_column_names(rows, format_name)
        if not column_names:
            raise InputError(
                f"{file_name}, line {all_rows.index(rows[0]) + 1}: not a CoNLL-U word line, nor a line of a vertical "
                "file. The line must have one token, with tabs between the columns, but starts with "
                f"{rows[0][0][:40]!r}. Correct the file, or change ingest.format={options.format} to its actual format."
            )
    rows = [cells + [""] * (len(column_names) - len(cells)) for cells in rows]

    def select_column(key: str, value: str, default_names: tuple[str, ...]) -> int | None:
        if value == "auto":
            return _find_default_column(default_names, column_names, rows)
        return _resolve_column(key, value, column_names, file_name)

    word_index = select_column("ingest.word_column", options.word_column, _WORD_COLUMN_NAMES)
    if word_index is None or (rows and all(cells[word_index] == "_" for cells in rows)):
        raise InputError(
            f"{file_name} has no words: its forms are all _, as in treebanks whose text is licensed separately. "
            "Insert the words as the treebank's README describes, "
            f"or change ingest.word_column={options.word_column} to the number of the column that contains the words."
        )
    tag_index = None
    if options.tag_column.lower() != "none":
        tag_index = select_column("ingest.tag_column", options.tag_column, _TAG_COLUMN_NAMES)
    if options.tag_column == "auto" and not declaration:
        ambiguity = _detect_ambiguous_tag_column(rows, column_names, word_index, tag_index)
        if ambiguity:
            raise InputError(
                f"{file_name} {ambiguity}. "
                "Change ingest.tag_column=auto to the number of the tag column, counted from 1, "
                "or set ingest.tag_column=none to read no tags."
            )
    return ColumnLayout(
        has_token_ids=column_names[0] == "id",
        column_count=len(column_names),
        word_index=word_index,
        tag_index=tag_index,
        has_conllu_columns=column_names == CONLLU_COLUMNS,
    )


def _is_token_row(cells: list[str], format_name: str) -> bool:
    if cells == [""] or MARKUP_LINE.fullmatch("\t".join(cells)):
        return False
    return not is_comment(cells, has_token_ids=format_name == "conllu" and len(cells) == 1)


def _infer_column_names(rows: list[list[str]], format_name: str) -> list[str]:
    """Return the column names of a file without a declaration, with "" for an unknown column.

    The result is empty if the file does not have one token on each line.
    """
    is_conllu = format_name == "conllu"
    if not rows:
        return CONLLU_COLUMNS if is_conllu else ["word", "tag"]
    max_cell_count = max(map(len, rows))
    id_fraction = sum(_TOKEN_ID.fullmatch(cells[0].strip()) is not None for cells in rows) / len(rows)
    # `min_cell_count` and `min_id_fraction` are higher for a vertical file, because its first column may hold words
    # that are numbers instead of token ids.
    min_cell_count = 2 if is_conllu else 3
    min_id_fraction = 0.5 if is_conllu else 0.9
    if max_cell_count >= min_cell_count and id_fraction > min_id_fraction:
        [(column_count, _)] = Counter(map(len, rows)).most_common(1)
        # Use `CONLLU_COLUMNS` for 8 to 10 columns, because CoNLL-X has the same first eight columns as CoNLL-U. Formats
        # with other column counts have their tags in other columns, so only "id" and "form" are known.
        known_names = CONLLU_COLUMNS if 8 <= column_count <= 10 else ["id", "form"]
        return _resize_names(known_names, column_count)
    has_mostly_phrases = sum(" " in cells[0] for cells in rows) > len(rows) / 2
    if (is_conllu and max_cell_count == 1) or has_mostly_phrases:
        return []
    return _resize_names(["word", "tag"], max_cell_count)


def _resize_names(names: list[str], column_count: int) -> list[str]:
    """Truncate `names` to `column_count`, or pad it with empty names."""
    return names[:column_count] + [""] * (column_count - len(names))


def _find_default_column(default_names: tuple[str, ...], column_names: list[str], rows: list[list[str]]) -> int | None:
    """Return the index of the first of `default_names` that has values, or else of the first that exists."""
    indices = [column_names.index(name) for name in default_names if name in column_names]
    for index in indices:
        if any(cells[index] not in ("_", "") for cells in rows):
            return index
    return indices[0] if indices else None


def _resolve_column(key: str, value: str, column_names: list[str], file_name: str) -> int:
    """Return the index of the column that the setting `key` specifies by name or by number."""
    if value.isdecimal() and 1 <= int(value) <= len(column_names):
        return int(value) - 1
    if value and value.lower() in column_names:
        return column_names.index(value.lower())
    name_list = ", ".join(name or "?" for name in column_names)
    raise InputError(
        f"{key}={value!r} is invalid: it must be the name or the number of a column of {file_name}, "
        f"which has the columns 1 to {len(column_names)}: {name_list}."
    )


def _detect_ambiguous_tag_column(
    rows: list[list[str]], column_names: list[str], word_index: int, tag_index: int | None
) -> str | None:
    """Return the reason why the inferred tag column may be wrong, as the predicate of a sentence, or None.

    Only CoNLL-U and CoNLL-X define the position of the tags. In other files that column may contain lemmas, which would
    be scored as tags without any error.
    """
    if column_names[0] == "id":
        return "does not declare which column contains its tags" if "" in column_names else None
    if tag_index is None or not rows:
        return None
    if all(_ENTITY_LABEL_OR_NUMBER.fullmatch(cells[tag_index]) for cells in rows):
        return f"has numbers or named entities in column {tag_index + 1}, which usually contains tags"
    word_rows = [cells for cells in rows if cells[word_index].isalpha()]
    lemma_count = sum(_is_probable_lemma(cells[tag_index], cells[word_index]) for cells in word_rows)
    if lemma_count > len(word_rows) / 3:
        return f"has lemmas in column {tag_index + 1}, which usually contains tags"
    return None


def _is_probable_lemma(label: str, word: str) -> bool:
    return not label.isupper() and label.lower().startswith(word.lower()[:3])
