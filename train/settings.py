"""The settings of the train stage."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from ..formats.text_files import check_encoding
from ..runner.settings.base import StageSettings
from ..runner.settings.validation import check_minimums, check_value
from ..store.urls import resolve_location

MAX_VOCABULARY_SIZE = 200_000
MAX_SMOOTHED_RANK = 1024
# The learners that each setting applies to, unless it applies to all, or its name starts with that of its only learner.
_LEARNERS_BY_SETTING = {
    **dict.fromkeys(("hidden", "trunk_blocks", "head_blocks"), ("fitted", "td")),
    **dict.fromkeys(("td_lambda", "precision"), ("fitted", "td", "exact")),
    "seed": ("smoothed", "fitted", "td"),
}
# The manifest omits the _OPERATIONAL_SETTINGS, because they control how the model is computed but do not define it.
_OPERATIONAL_SETTINGS = ("device", "td_compile", "loader_workers", "checkpoint_seconds", "encoding")


@dataclass(frozen=True, kw_only=True)
class TrainSettings(StageSettings):
    """The settings of the train stage, whose keys start with `train.`.

    Attributes:
        learner: The method that learns the SRs. `smoothed` interpolates between the counts of word pairs and a low-rank
            model of them. `exact` computes the table that TD(λ) converges to, `fitted` trains the paper's network
            against that table, and `td` runs the paper's temporal-difference algorithm.
        vocabulary_size: The maximum size of the vocabulary, including `<eos>` and the unknown-word tokens. It must be
            from 4 to 200,000.
        min_count: The minimum corpus count of a vocabulary word. Rarer words are replaced by an unknown-word token.
        keep_words: The path of a word list whose words enter the vocabulary however rare they are. They count towards
            `vocabulary_size`.
        encoding: The text encoding of the `keep_words` file.
        unknown: How words outside the vocabulary are represented. `single` replaces them all by `<unk>`. `pos` replaces
            them by `UNK_NOUN`, `UNK_VERB` and so on, which puts tags into the training targets and requires
            `ingest.tag_all` or gold tags.
        gammas: The discount factors, each in [0, 1). One SR matrix is learned for each. Figures and look-ups use the
            first by default.
        td_lambda: The λ of the λ-return, in [0, 1]. It applies to every learner except `smoothed`, which uses λ = 1.
        predecessors: Whether to also learn predecessor representations from the reversed text, which doubles the
            training time and the size of `sr.zarr`. Otherwise predecessors are derived from the columns of the SRs.
        hidden: The width of the network's hidden layers.
        trunk_blocks: The number of residual blocks that all discount factors share.
        head_blocks: The number of residual blocks in each discount factor's head, before its output projection. The
            paper counts that projection as the head's eighth layer.
        device: The device that trains the network: `cpu` or `cuda`. `auto` selects a GPU if there is one that torch
            supports and that has enough free memory.
        precision: The floating-point type of the network's forward pass: `float32` or `bfloat16`. `auto` selects
            bfloat16 if the processor has instructions for it.
        checkpoint_seconds: The time between checkpoints of the network, in seconds.
        seed: The random seed of the initial factors of `smoothed`, and of a network's initial weights and batches.
        smoothed_rank: The number of latent classes in each factorisation of `smoothed`, at most 1,024. `auto` gives 32
            for up to 25 million tokens, 64 for up to 195 million, and 96 for more.
        fitted_steps: The number of training steps of `fitted`. `auto` gives 60 steps for 2 million tokens, grows with
            the fourth root of the corpus size, and is at least 50.
        fitted_batch: The number of word types in a batch of `fitted`.
        fitted_learning_rate: The peak learning rate of the output layers in `fitted`. The rates of the other layers are
            fixed multiples of it.
        td_target: The target of `td`: `lambda` for the λ-return, `one_step`, or `n_step`.
        td_n: The number of steps of the `n_step` target.
        td_window: The number of tokens in a training window of `td`.
        td_batch: The number of windows in a batch of `td`, summed over all ranks.
        td_epochs: The number of epochs of `td`. `auto` plans 10 epochs, or 3,000 steps if that is more, and stops early
            when the loss has converged.
        td_steps: The number of training steps of `td`. If it is set, it overrides `td_epochs`.
        td_learning_rate: The peak learning rate of `td`. `auto` gives 1e-4 for 80,000 steps or more, and higher rates
            for fewer steps, up to 2e-3.
        td_min_learning_rate: The learning rate at the end of the cosine schedule of `td`.
        td_warmup_steps: The number of warm-up steps of `td`. `auto` gives a thirtieth of the steps, and at most 1,000.
        td_weight_decay: The weight decay of AdamW in `td`.
        td_ema_decay: The decay of the moving average that forms the target network of `td`, in [0, 1). `auto` gives
            0.999 for 80,000 steps or more, and less for fewer steps.
        td_clip: The maximum gradient norm in `td`.
        td_compile: Whether `td` applies `torch.compile` to the residual blocks and the softmax. On a CPU this requires
            a C++ compiler.
        loader_workers: The number of data loader processes of `td`. `auto` gives up to 4 with a GPU, and 0 without one.
    """

    learner: Literal["smoothed", "fitted", "td", "exact"] = "smoothed"
    vocabulary_size: int = 20_000
    min_count: int = 10
    keep_words: str | None = None
    encoding: str = "utf-8"
    unknown: Literal["single", "pos"] = "single"
    gammas: tuple[float, ...] = (0.2, 0.5, 0.8)
    td_lambda: float = 0.9
    predecessors: bool = False

    hidden: int = 512
    trunk_blocks: int = 8
    head_blocks: int = 7
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    checkpoint_seconds: float = 120.0
    seed: int = 0

    # In the optional numeric fields below, the value None represents the setting value `auto`.
    smoothed_rank: int | None = None

    fitted_steps: int | None = None
    fitted_batch: int = 1024
    fitted_learning_rate: float = 4e-3

    td_target: Literal["lambda", "one_step", "n_step"] = "lambda"
    td_n: int = 4
    td_window: int = 80
    td_batch: int = 160
    td_epochs: int | None = None
    td_steps: int | None = None
    td_learning_rate: float | None = None
    td_min_learning_rate: float = 1e-6
    td_warmup_steps: int | None = None
    td_weight_decay: float = 1e-5
    td_ema_decay: float | None = None
    td_clip: float = 1.0
    td_compile: bool = False
    loader_workers: int | None = None

    def __post_init__(self) -> None:
        check_encoding(self.encoding, "train.encoding")
        gammas = list(self.gammas)
        are_gammas_in_range = bool(gammas) and all(0 <= gamma < 1 for gamma in gammas)
        check_value(are_gammas_in_range, "train.gammas", gammas, "values in [0, 1)")
        check_value(len(set(gammas)) == len(gammas), "train.gammas", gammas, "distinct")
        check_value(0 <= self.td_lambda <= 1, "train.td_lambda", self.td_lambda, "in [0, 1]")
        check_value(0 <= (self.td_ema_decay or 0) < 1, "train.td_ema_decay", self.td_ema_decay, "in [0, 1)")
        is_size_in_range = 4 <= self.vocabulary_size <= MAX_VOCABULARY_SIZE
        check_value(
            is_size_in_range, "train.vocabulary_size", self.vocabulary_size, f"from 4 to {MAX_VOCABULARY_SIZE:,}"
        )
        is_rank_in_range = self.smoothed_rank is None or 1 <= self.smoothed_rank <= MAX_SMOOTHED_RANK
        check_value(is_rank_in_range, "train.smoothed_rank", self.smoothed_rank, f"from 1 to {MAX_SMOOTHED_RANK:,}")
        for name in ("fitted_learning_rate", "td_learning_rate", "td_clip"):
            value = getattr(self, name)
            check_value(value is None or value > 0, f"train.{name}", value, "above 0")
        check_minimums(self, "train.", min_count=1, hidden=1, fitted_steps=1, fitted_batch=1, td_window=2)
        check_minimums(self, "train.", td_n=1, td_batch=1, td_epochs=1, td_steps=1)
        check_minimums(self, "train.", trunk_blocks=0, head_blocks=0, checkpoint_seconds=0, seed=0, loader_workers=0)
        check_minimums(self, "train.", td_min_learning_rate=0, td_warmup_steps=0, td_weight_decay=0)

    @property
    def has_network(self) -> bool:
        """Whether the learner trains the paper's network."""
        return self.learner in ("fitted", "td")

    def list_unused_settings(self) -> list[str]:
        """Return the names of the settings that differ from their defaults, but do not apply to the learner."""
        default_settings = TrainSettings()
        return [
            name
            for name, value in asdict(self).items()
            if value != getattr(default_settings, name)
            and not self._is_recorded(name)
            and name not in (*_OPERATIONAL_SETTINGS, "seed")
        ]

    def resolve_paths(self) -> Self:
        """Return these settings with `keep_words` as an absolute location."""
        if not self.keep_words:
            return self
        return replace(self, keep_words=resolve_location(self.keep_words))

    def to_manifest_dict(self) -> dict[str, Any]:
        """Return the settings that the selected learner's result depends on, by name."""
        return {name: value for name, value in asdict(self).items() if self._is_recorded(name)}

    def _is_recorded(self, name: str) -> bool:
        if name in _OPERATIONAL_SETTINGS:
            return False
        if name in _LEARNERS_BY_SETTING:
            return self.learner in _LEARNERS_BY_SETTING[name]
        if name.startswith(("smoothed_", "fitted_", "td_")):
            return name.startswith(f"{self.learner}_")
        return True
