"""Measure how well `predictability` and a language model explain cloze probabilities and reading times."""

import argparse
from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from srlex import study
from srlex.store import open_run
from srlex.store.run import Run
from srlex.store.word_types import is_punctuation

BASELINE_COLUMNS = ("unigram_surprisal", "length", "bigram_surprisal")
COLUMNS_BY_MODEL = {
    "surprisal_0.2": ["surprisal_0.2"],
    "surprisal": ["surprisal"],
    "class_surprisal": ["class_surprisal"],
    "class and within": ["class_surprisal", "within_surprisal"],
    "language_model": ["language_model"],
}
CORRELATED_COLUMNS = (
    "unigram_surprisal",
    "bigram_surprisal",
    "surprisal_0.2",
    "surprisal",
    "class_surprisal",
    "language_model",
)
READING_TIME_COLUMNS = (*BASELINE_COLUMNS, "surprisal", "class_surprisal", "within_surprisal", "language_model")
LAGS = (-1, 0, 1)
# The language model scores STRIDE tokens in each call, with up to STRIDE preceding tokens as context.
STRIDE = 512


def _compute_language_model_surprisal(model_name: str, texts: Sequence[Sequence[str]]) -> list[float]:
    """Return the surprisal in bits of each word of each text, excluding its punctuation."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModelForCausalLM.from_pretrained(model_name)
    word_surprisals = []
    for words in texts:
        ids_by_word = tokenizer([words[0], *(" " + word for word in words[1:])])["input_ids"]
        token_ids = torch.tensor([tokenizer.bos_token_id, *chain.from_iterable(ids_by_word)])
        token_surprisals = []
        for first_target in range(1, len(token_ids), STRIDE):
            start = max(first_target - STRIDE, 0)
            stop = first_target + STRIDE
            with torch.no_grad():
                logits = model(token_ids[None, start:stop]).logits[0, first_target - start - 1 : -1]
            losses = torch.nn.functional.cross_entropy(logits, token_ids[first_target:stop], reduction="none")
            token_surprisals += (losses / np.log(2)).tolist()
        punctuation_mask = is_punctuation(pl.Series([tokenizer.decode(token).strip() for token in token_ids[1:]]))
        word_starts = np.cumsum([0, *map(len, ids_by_word[:-1])])
        word_surprisals += np.add.reduceat(np.where(punctuation_mask, 0, token_surprisals), word_starts).tolist()
    return word_surprisals


def _add_predictors(run: Run, table: pl.DataFrame, model_name: str | None) -> pl.DataFrame:
    """Add all predictors to a table that has one `word` in each row, in the reading order of each `text`."""
    table = study.score_words(run, table, by="text", in_order=True, punctuation=False)
    if model_name:
        texts = table.group_by("text", maintain_order=True).agg("word")["word"].to_list()
        table = table.with_columns(language_model=pl.Series(_compute_language_model_surprisal(model_name, texts)))
    return table.with_columns(length=pl.col("word").str.replace_all(r"\W", "").str.len_chars())


def _compute_r_squared(table: pl.DataFrame, predictor_columns: Sequence[str], target_column: str) -> float:
    """Return the R² of a linear regression, cross-validated over texts."""
    predictors = table.select(predictor_columns).to_numpy()
    targets = table[target_column].to_numpy()
    predictions = cross_val_predict(LinearRegression(), predictors, targets, groups=table["text"], cv=GroupKFold(10))
    return r2_score(targets, predictions)


def _has_complete_column(table: pl.DataFrame, column: str) -> bool:
    return column in table.columns and not table[column].has_nulls()


def _print_gains(
    title: str,
    table: pl.DataFrame,
    target_column: str,
    baseline_columns: Sequence[str],
    suffixes: Sequence[str] = ("",),
) -> None:
    """Print the gain in R² of each model, whose column names end in each of `suffixes`."""
    baseline_r_squared = _compute_r_squared(table, baseline_columns, target_column)
    print(f"{title}, {len(table):,} words: the baseline's R² is {baseline_r_squared:.3f}. Gain in R² by model:")
    for model_name, columns in COLUMNS_BY_MODEL.items():
        added_columns = [column + suffix for column in columns for suffix in suffixes]
        if all(_has_complete_column(table, column) for column in added_columns):
            r_squared = _compute_r_squared(table, [*baseline_columns, *added_columns], target_column)
            print(f"  {model_name:<18} {r_squared - baseline_r_squared:+.3f}")


def _evaluate_provo(run: Run, provo_path: str, model_name: str | None) -> None:
    table = pl.read_csv(provo_path, separator="\t", quote_char=None, infer_schema_length=None)
    response_count = pl.col("total_response_count")
    log_cloze = ((pl.col("cp") * response_count + 0.5) / (response_count + 1)).log()
    table = table.select("word", "pos_cp", text="text_id", cloze=log_cloze)
    table = _add_predictors(run, table, model_name).drop_nulls(["cloze", "pos_cp", "surprisal"])
    alphabetic_words = table.filter("known", pl.col("word").str.contains("^[A-Za-z]+$"))
    for title, words in (("Vocabulary words without punctuation", alphabetic_words), ("All words", table)):
        columns = [column for column in CORRELATED_COLUMNS if _has_complete_column(words, column)]
        for target_column in ("cloze", "pos_cp"):
            cells = [f"{column} {-np.corrcoef(words[column], words[target_column])[0, 1]:.3f}" for column in columns]
            print(f"{title}, correlation of log probability with {target_column}:", ", ".join(cells))
            _print_gains(target_column, words, target_column, BASELINE_COLUMNS)


def _evaluate_natural_stories(run: Run, words_path: str, times_path: str, model_name: str | None) -> None:
    words = pl.read_csv(words_path, separator="\t", quote_char=None)
    mean_times = pl.read_csv(times_path, separator="\t", quote_char=None)
    table = words.join(mean_times.drop("word"), on=["item", "zone"], how="left").sort("item", "zone")
    table = _add_predictors(run, table.select("word", text="item", time=pl.col("gmeanItemRT").log()), model_name)
    columns = [column for column in READING_TIME_COLUMNS if column in table.columns]
    lagged_columns = [
        pl.col(column).shift(lag).over("text").alias(f"{column}{lag}") for column in columns for lag in LAGS
    ]
    table = table.select("text", "time", *lagged_columns).drop_nulls()
    baseline_columns = [f"{column}{lag}" for column in BASELINE_COLUMNS for lag in LAGS]
    for lag in LAGS:
        _print_gains(f"Log reading time at lag {lag:+}", table, "time", baseline_columns, [str(lag)])
    _print_gains("Log reading time, all three lags", table, "time", baseline_columns, list(map(str, LAGS)))


def main() -> None:
    """Evaluate the data sets that the arguments name."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a trained run with classes")
    parser.add_argument("--provo", metavar="TSV", help="a table of text_id, word, cp, pos_cp and total_response_count")
    parser.add_argument("--stories", nargs=2, metavar="TSV", help="Natural Stories: the words, and their gmeanItemRT")
    parser.add_argument("--language-model", metavar="NAME", help="a transformers model, such as openai-community/gpt2")
    arguments = parser.parse_args()
    run = open_run(arguments.run)
    if arguments.provo:
        _evaluate_provo(run, arguments.provo, arguments.language_model)
    if arguments.stories:
        _evaluate_natural_stories(run, *arguments.stories, arguments.language_model)


if __name__ == "__main__":
    main()
