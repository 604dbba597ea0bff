"""The task graph of the analyze stage: its tasks, their dependencies and their priorities."""

from __future__ import annotations

import contextlib
import importlib
from dataclasses import replace
from functools import partial
from operator import call
from typing import TYPE_CHECKING

from ..runner.graph import Task, run_task_graph
from ..runner.helper_process import FunctionCaller, HelperProcess
from ..runner.resources import get_max_worker_memory
from ..runner.staging import BuildResult, StagingArea
from ..runner.tasks import Client, select_client
from ..store.progress import Reporter
from ..store.run import Run
from ..train.stage import TRAIN
from .clustering_job import ClusteringJob, JobRole
from .consensus import get_sample_size, select_trial_ks
from .features import uses_low_rank_rows
from .layout import start_umap_process
from .layout_tasks import write_layouts, write_vectors
from .pca import estimate_pca_memory, uses_dask_ml
from .result_tables import TableTaskResult, find_subnetwork_words, write_result_tables
from .settings import AnalyzeSettings
from .summary import AnalyzeSummary, PredecessorSource, WordSetSummary
from .vectors import DEFAULT_DIMENSIONS
from .word_sets import WordList, WordSet, select_word_sets

if TYPE_CHECKING:
    from .figures.plan import FigureTask

# The linkage of up to _MAX_THREADED_WORD_COUNT words is so short that worker processes would cost more than they save.
_MAX_THREADED_WORD_COUNT = 5000


class _AnalysisGraph:
    """The tasks of one analysis.

    Args:
        jobs: All clustering jobs.
        word_sets: All word sets.
        figures: The figures to draw.
        process: The subprocess for UMAP and for a share of the figures, or None if the tasks run on Dask workers.

    Attributes:
        tasks: All tasks, in descending order of priority.
        pca_tasks: The task of each job, in the order of `jobs`, that returns its `PcaRecord`.
        table_task: The task that returns the `TableTaskResult`.
        file_tasks: The other tasks that stage files. Each returns their checksums.
    """

    def __init__(
        self,
        jobs: list[ClusteringJob],
        word_sets: list[WordSet],
        figures: list[FigureTask],
        process: HelperProcess | None,
    ) -> None:
        run = jobs[0].run
        settings = jobs[0].settings
        staging = jobs[0].staging
        vector_tasks = _plan_vector_tasks(run, staging) if settings.map else []
        self.pca_tasks = [Task(job.write_pca_scores) for job in jobs]

        layout_inputs = vector_tasks[:1]
        layout_tasks = []
        if settings.figures or settings.map:
            plotted_jobs = []
            for job, pca_task in zip(jobs, self.pca_tasks, strict=True):
                if job.gamma == run.gammas[0] and job.role != "successors":
                    plotted_jobs.append(job)
                    layout_inputs.append(pca_task)
            stage_layouts = partial(staging.get_or_compute, "layouts", partial(write_layouts, plotted_jobs, process))
            layout_tasks.append(Task(stage_layouts, layout_inputs))

        clustering_tasks = []
        for job, pca_task in zip(jobs, self.pca_tasks, strict=True):
            clustering_tasks += _plan_clustering_tasks(job, pca_task)
        self.table_task = Task(partial(write_result_tables, jobs, word_sets), clustering_tasks)

        # The subprocess may lack the configuration with which this process accesses a remote run.
        call_function: FunctionCaller = process.call_in_idle_process if process and run.directory.is_local else call
        figure_tasks = []
        # The figures start in reverse order, because the last ones take longest.
        for figure in reversed(figures):
            dependencies = [self.table_task, *layout_tasks] if figure.reads_layouts else [self.table_task]
            figure_tasks.append(Task(partial(figure.write_files, call_function), dependencies))

        self.file_tasks = [*vector_tasks, *layout_tasks, *figure_tasks]
        # The layouts come first, because they are the longest task and most figures wait for them. No task waits for
        # the remaining vectors, but they precede the figures, which are short and so keep all cores busy to the end.
        tasks = [*layout_inputs, *layout_tasks, *clustering_tasks, self.table_task, *vector_tasks, *figure_tasks]
        self.tasks = list(dict.fromkeys(tasks))


def build_analysis(
    staging: StagingArea,
    settings: AnalyzeSettings,
    word_lists: dict[str, WordList],
    client: Client | None,
    reporter: Reporter,
) -> BuildResult:
    """Run all tasks of the analyze stage, and return its staged files and its `AnalyzeSummary`.

    Args:
        staging: The staging area of the analyze stage.
        settings: The analysis settings.
        word_lists: The entries of each file in `settings.words`, by path.
        client: A Dask client, or None to run the tasks on threads.
        reporter: Receives notes and progress.
    """
    run = Run(staging.run_directory)
    word_sets = select_word_sets(run, settings, word_lists, reporter)
    # `find_subnetwork_words` is called here only to reject an invalid `analyze.subnetwork` before any task runs.
    find_subnetwork_words(run, word_sets, settings)
    if not TRAIN.build_settings(run.train_manifest.settings).has_network:
        settings = replace(settings, control=False)
    low_rank = uses_low_rank_rows(run, settings.rows)
    jobs = _plan_jobs(run, word_sets, settings, staging)

    # Request worker processes only for long tasks that hold the GIL: Bayesian Gaussian mixtures ("bgm"), and SciPy's
    # linkage of a large word set. All other tasks are as fast on threads as on local worker processes.
    has_large_set = any(len(word_set.words) > _MAX_THREADED_WORD_COUNT for word_set in word_sets)
    client = select_client(client, float("inf") if has_large_set or "bgm" in settings.algorithms else 0)
    needs_process = client is None and (settings.figures or settings.map)
    with start_umap_process() if needs_process else contextlib.nullcontext() as process:
        figures = []
        if settings.figures:
            from .figures import plan_figures, warn_about_missing_fonts

            figures = plan_figures(run, word_sets, settings, staging)
            warn_about_missing_fonts(word_sets, reporter)
        _import_task_modules(client, _list_task_modules(run, word_sets, settings))
        graph = _AnalysisGraph(jobs, word_sets, figures, process)
        # Cap `task_bytes` at the memory of the largest worker. The estimate is imprecise, so it may exclude small
        # workers but must never exclude all workers.
        task_bytes = int(min(_estimate_task_memory(run, word_sets, settings), get_max_worker_memory(client)))
        results = run_task_graph(client, graph.tasks, task_bytes=task_bytes, label="Analysing", reporter=reporter)

    tables: TableTaskResult = results[graph.table_task]
    files = dict(tables.files)
    for task in graph.file_tasks:
        files |= results[task]
    summary: AnalyzeSummary = {
        "word_sets": {word_set.name: _summarize_word_set(word_set, settings) for word_set in word_sets},
        **tables.scores,
        "predecessors": _get_predecessor_source(run, settings),
        "low_rank": low_rank,
        "consensus": settings.consensus,
        "pca": [results[task] for job, task in zip(jobs, graph.pca_tasks, strict=True) if job.role == "main"],
        "figures": {figure.name: figure.format_caption(tables.subnetwork_description) for figure in figures},
    }
    return BuildResult(files, summary)


def _list_task_modules(run: Run, word_sets: list[WordSet], settings: AnalyzeSettings) -> list[str]:
    """Return the modules that the tasks import on first use."""
    pca_shapes = [(len(word_set.words), settings.dimensions) for word_set in word_sets]
    if settings.map:
        pca_shapes.append((len(run.words), DEFAULT_DIMENSIONS))
    is_needed_by_module = {
        "dask_ml.decomposition": any(uses_dask_ml(*shape) for shape in pca_shapes),
        "datashader.transfer_functions": settings.map and settings.figures,
        "torch": settings.control,
    }
    return [name for name, is_needed in is_needed_by_module.items() if is_needed]


def _import_modules(module_names: list[str]) -> None:
    for name in module_names:
        importlib.import_module(name)


def _import_task_modules(client: Client | None, module_names: list[str]) -> None:
    """Import modules in each process that will run several tasks at once.

    Dask, SciPy and matplotlib look for optional libraries in `sys.modules`, and raise an AttributeError if they find
    one that another thread is still importing.
    """
    if client is None:
        _import_modules(module_names)
    elif threaded_workers := [address for address, thread_count in client.nthreads().items() if thread_count > 1]:
        client.run(_import_modules, module_names, workers=threaded_workers)


def _plan_jobs(
    run: Run, word_sets: list[WordSet], settings: AnalyzeSettings, staging: StagingArea
) -> list[ClusteringJob]:
    """Return each word set's main jobs, followed by its comparison jobs."""
    jobs = []
    for set_index, word_set in enumerate(word_sets):
        variants: list[tuple[float, JobRole]] = [(gamma, "main") for gamma in run.gammas]
        if settings.sides != "successors" and word_set.is_scored:
            variants += [(gamma, "successors") for gamma in run.gammas]
        if settings.control:
            variants.append((run.gammas[0], "control"))
        for variant_index, (gamma, role) in enumerate(variants):
            name = f"job-{set_index}-{variant_index}"
            jobs.append(ClusteringJob(name, word_set, gamma, role, run, settings, staging))
    return jobs


def _plan_clustering_tasks(job: ClusteringJob, pca_task: Task) -> list[Task]:
    """Return `pca_task`, followed by the job's trial tasks and its consensus task."""
    trial_tasks = [
        Task(partial(job.write_trials, algorithm, repeat_index), [pca_task])
        for algorithm in job.settings.algorithms
        for repeat_index in range(job.settings.repeats)
    ]
    return [pca_task, *trial_tasks, Task(job.write_consensus_tables, trial_tasks)]


def _plan_vector_tasks(run: Run, staging: StagingArea) -> list[Task]:
    """Return one resumable task for each γ, which stages the PCA vectors of the whole vocabulary."""
    return [
        Task(partial(staging.get_or_compute, f"vectors-{index}", partial(write_vectors, run, index, staging)))
        for index in range(len(run.gammas))
    ]


def _estimate_task_memory(run: Run, word_sets: list[WordSet], settings: AnalyzeSettings) -> int:
    """Return the approximate peak bytes of the largest PCA task or consensus task."""
    word_count = max(len(word_set.words) for word_set in word_sets)
    pca_bytes = estimate_pca_memory(word_count, 2 * len(run.words), settings.dimensions)
    # A consensus task holds two condensed float64 distance matrices and one float32 SR submatrix. Each of the three
    # takes 4 × word_count² bytes.
    consensus_bytes = 12 * word_count**2
    return max(pca_bytes, consensus_bytes)


def _get_predecessor_source(run: Run, settings: AnalyzeSettings) -> PredecessorSource | None:
    if settings.sides == "successors":
        return None
    return "trained" if run.has_predecessors else "columns"


def _summarize_word_set(word_set: WordSet, settings: AnalyzeSettings) -> WordSetSummary:
    word_count = len(word_set.words)
    return WordSetSummary(
        words=word_count,
        k=word_set.k,
        trials=len(select_trial_ks(word_count, settings)) * settings.repeats,
        sampled_words=get_sample_size(word_count, settings),
    )
