"""Settings and command-line options for fast runs on the toy corpus."""

# Arguments of `AnalyzeSettings` that shorten the clustering, and leave the map and the figures enabled.
FAST_ANALYZE_SETTINGS = {"trial_ks": (3, 5, 7), "repeats": 3}
# Settings with which every stage is fast on the toy corpus.
FAST_SETTINGS = {
    "ingest.tokenizer": "whitespace",
    "train.learner": "exact",
    "train.gammas": "0.2,0.5",
    "analyze.words": "nva",
    "analyze.trial_ks": "3,5",
    "analyze.repeats": "2",
    "analyze.figures": "false",
    "analyze.map": "false",
    "analyze.control": "false",
    "classes.k": "6",
}


def format_set_options(settings, prefix=""):
    """Convert a mapping of settings to `--set=KEY=VALUE` arguments, with `prefix` before each key."""
    return [f"--set={prefix}{key}={value}" for key, value in settings.items()]


FAST_SETTING_OPTIONS = format_set_options(FAST_SETTINGS)
UNTAGGED_OPTIONS = ["--set=ingest.tagger=none", "--set=analyze.words=frequent"]
