"""The settings of the report stage."""

from dataclasses import dataclass

from ...runner.settings.base import StageSettings
from ...runner.settings.validation import check_value

MAX_EXAMPLES_PER_SENSE = 20


@dataclass(frozen=True, kw_only=True)
class ReportSettings(StageSettings):
    """The `report.*` settings, which control how much corpus text the report quotes.

    Attributes:
        examples: The maximum number of examples for each sense of the 10,000 most frequent word types, from 0 to 20.
            With 0 the report contains no examples and no questions of the tagger.
        single_file: Whether to embed the examples in `report.html`, which then quotes the corpus, instead of writing
            them to a second file, `report-examples.js`.
    """

    examples: int = 3
    single_file: bool = False

    def __post_init__(self) -> None:
        is_in_range = 0 <= self.examples <= MAX_EXAMPLES_PER_SENSE
        check_value(is_in_range, "report.examples", self.examples, f"from 0 to {MAX_EXAMPLES_PER_SENSE}")
