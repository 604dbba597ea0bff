"""The table of stages, from which the stage commands, the settings keys, `describe` and `verify` are derived."""

from typing import Any

from ..analyze.stage import ANALYZE
from ..runner.stage import Stage
from ..study.report.stage import REPORT, UPSTREAM_STAGES

# Add a new stage to _STAGES_IN_ORDER, after its dependencies. UPSTREAM_STAGES (ingest, train, analyze and classes) is
# defined in the report package, which describes those stages and cannot import this module.
_STAGES_IN_ORDER: tuple[Stage[Any], ...] = (*UPSTREAM_STAGES, REPORT)
STAGES = {stage.name: stage for stage in _STAGES_IN_ORDER}


def list_upstream_stages(stage_name: str) -> tuple[str, ...]:
    """Return the names of a stage's direct and indirect required dependencies, in execution order.

    Args:
        stage_name: A key of STAGES.
    """
    upstream_names: set[str] = set()
    for dependency in STAGES[stage_name].dependencies:
        upstream_names.add(dependency)
        upstream_names.update(list_upstream_stages(dependency))
    return tuple(name for name in STAGES if name in upstream_names)


# The stages that `srlex run` and `srlex.run` request.
RUN_COMMAND_STAGES = (*list_upstream_stages(ANALYZE.name), ANALYZE.name)
