"""Building a stage in a subprocess, while the command builds another stage that it does not depend on."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from ..runner.builder import StageBuilder
from ..runner.helper_process import HelperProcess, serve_calls
from ..runner.stage import Job
from ..store.manifests import Manifest
from ..store.progress import NULL_REPORTER, Reporter
from .stages import STAGES


class _NoteCollector(Reporter):
    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, message: str) -> None:
        self.notes.append(message)


@contextlib.contextmanager
def build_in_background(stage_name: str, job: Job[Any]) -> Iterator[Callable[[], Manifest]]:
    """Stage a result in a subprocess, which is killed at the end of the block. The caller commits the result.

    Args:
        stage_name: A key of STAGES.
        job: A job on a local run that this process has locked. Its client is not used.

    Yields:
        A function that waits for the build, passes its notes to `job.reporter`, and returns the staged manifest.
    """
    build = partial(_build_stage, stage_name, replace(job, client=None, reporter=NULL_REPORTER))
    with ThreadPoolExecutor(1) as executor, HelperProcess(__name__) as process:
        future = executor.submit(process.call_function, build)
        # Free the memory of the subprocess as soon as the build ends.
        future.add_done_callback(lambda _: process.close())

        def wait_for_manifest() -> Manifest:
            manifest, notes = future.result()
            for note in notes:
                job.reporter.note(note)
            return manifest

        yield wait_for_manifest


def _build_stage(stage_name: str, job: Job[Any]) -> tuple[Manifest, list[str]]:
    collector = _NoteCollector()
    manifest = StageBuilder(STAGES[stage_name], replace(job, reporter=collector)).build_result()
    return manifest, collector.notes


if __name__ == "__main__":
    serve_calls()
