"""From a graph to an artifact: measure the meta-paths, select, and write."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from .arguments import checked_arguments
from .artifact.room import check_disk, check_memory, threads_that_fit
from .artifact.writer import Recommending, Selection, Summarising, check_replaceable, write_artifact
from .files import PathLike
from .graph import Graph
from .graph.hashing import uniform
from .graph.snapshots import training_snapshot
from .kernels.costs import scores_are_transit
from .kernels.selection import Kept, Scorer
from .paths.dated import has_dated_target, is_dated
from .paths.degrees import count_degrees
from .paths.selection import make_scorer, select_blocks
from .paths.statistics import MeasuredPath, PathStatistics, check_has_neighbors, split_paths
from .paths.syntax import MetaPath, parse_metapath
from .paths.walks import walk_of
from .recommend.planning import describe_plan, plan_of
from .recommend.scoring import candidate_bytes, scored_stages
from .reporting import Progress, log, silent
from .resolving import resolve_settings, resolved
from .results import Rows
from .settings import DEFAULT_TOP_T, BuildSettings
from .sources.earlier import open_earlier
from .summaries import PathSummaries
from .summaries.computing import summarise, summary_bytes
from .summaries.planning import plan_summaries
from .summaries.plans import PathPlan
from .summaries.report import describe_plans, describe_stale_rows
from .summaries.timelines import hops_of
from .workers import BlockMap, block_map

_RANDOM_FEATURES = 16
"""The width of the features that the `random` criterion draws."""


@checked_arguments
def measure(
    graph: Graph,
    settings: BuildSettings | None = None,
    *,
    threads: int | None = None,
    scheduler: Any = None,
    wait: float | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> Rows[PathStatistics]:
    """Count each node's neighbours on the meta-paths exactly, and tell which paths are large. Nothing is written.

    A target node with a time has the neighbours that `build` would select among, all of which exist by then.

    Args:
        graph: The graph.
        settings: What to build. None takes the source's preset and the defaults.
        threads: How many local threads to use. None uses every core.
        scheduler: A `distributed.Client` or a scheduler's address, to work on that Dask cluster instead.
        wait: The most seconds to wait whenever that cluster has no worker. None is an hour.
        progress: Called with a stage's name, the rows done and the rows in all.
        **changes: Single fields of `BuildSettings`, which override `settings`.

    Returns:
        The statistics of each meta-path.

    Example:
        >>> import lspi_prep
        >>> paths = lspi_prep.measure(lspi_prep.load_dataset("demo"), metapaths=["PAP", "PSP"])
        >>> [(path.name, path.large) for path in paths]
        [('PAP', False), ('PSP', True)]
    """
    settings = resolve_settings(graph, settings, threads, **changes)
    with block_map(_measuring_threads(graph, settings, 0, threads, scheduler), scheduler, wait) as run:
        return Rows(_measure(graph, settings, run, progress))


@checked_arguments
def build(
    graph: Graph,
    out: PathLike,
    settings: BuildSettings | None = None,
    *,
    like: PathLike | None = None,
    extend: PathLike | None = None,
    repeats: bool = False,
    threads: int | None = None,
    scheduler: Any = None,
    wait: float | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> Rows[PathStatistics]:
    """Measure the meta-paths, keep each node's best T neighbours on the large ones, summarise, and write an artifact.

    Where the task holds edges out, neighbours are selected twice: without those edges for training and scoring, and
    with them for prediction. The arrays are the same on any number of threads or workers, except that the last bits of
    scores, and so the ranks of near ties, depend on whether a CPU has fused multiply-add.

    Args:
        graph: The graph.
        out: The file to write. An earlier artifact of that name is replaced once the new one is whole.
        settings: What to build. None takes those of `like` or `extend`, else the source's preset and the defaults.
        like: An artifact of an earlier state of `graph`, whose paths, T, encodings and split are kept.
        extend: As `like`, but `graph` holds only new rows, which are added to that artifact's graph. It may be `out`.
        repeats: For links with times, whether a target that the source has had before is predicted too.
        threads: How many local threads to use. None uses every core.
        scheduler: A `distributed.Client` or a scheduler's address, to work on that Dask cluster instead.
        wait: The most seconds to wait whenever that cluster has no worker. None is an hour.
        progress: Called with a stage's name, the rows done and the rows in all.
        **changes: Single fields of `BuildSettings`, which override `settings`.

    Returns:
        The statistics of each meta-path whose neighbours are kept. A target with times may have none.

    Raises:
        LspiError: A setting or path is wrong, `out` is another kind of file, or disk or memory would not suffice.

    Example:
        >>> import lspi_prep, tempfile
        >>> graph = lspi_prep.load_dataset("demo")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     (path,) = lspi_prep.build(graph, f"{folder}/demo.h5", metapaths=["PSP"], tau=0, top_t=20)
        >>> path.kept_edges
        24000
    """
    out = Path(out)
    check_replaceable(out)
    with open_earlier(like, extend) as earlier:
        if earlier:
            graph = earlier.continued_by(graph)
    if repeats:
        graph = graph.task.with_repeats(graph)
    graph.task.check_leaks(graph)
    graph.task.check_learnable(graph)
    snapshot = cache(partial(training_snapshot, graph))  # both the paths and their summaries are chosen on it
    settings = resolved(graph, snapshot, settings, changes, threads)
    whole = graph.task.whole_graph(graph)
    # A build that could not keep even one neighbour a row is refused before any degree is counted.
    with block_map(_measuring_threads(whole, settings, 1, threads, scheduler), scheduler, wait) as run:
        paths = _measure(graph, settings, run, progress)
        whole_paths = [] if whole is graph else _measure_again(whole, paths, run, progress)
    hops = hops_of(graph)
    summarised = [parse_metapath(graph, name) for name in settings.summary_paths or ()]
    plans = plan_summaries(hops, summarised, [path.path for path in paths], snapshot)
    snapshot.cache_clear()
    summary_disk, summary_memory = summary_bytes(hops, plans)
    link_plan = None
    candidate_disk = 0
    if graph.task.uses_candidates:
        link_plan = plan_of(graph)
        candidate_disk, candidate_memory = candidate_bytes(whole, link_plan)
        check_memory(candidate_memory, "Scoring the candidates needs")
    check_disk(whole, [*paths, *whole_paths], out, summary_disk, candidate_disk)
    check_memory(summary_memory, "The summaries need", fewer_paths_help=True)

    stale_rows: dict[str, np.ndarray] = {}

    def summaries_of(plan: PathPlan) -> PathSummaries:
        stage, count = f"Summarising {plan.name}", graph.nodes[graph.target].count
        progress(stage, 0, count)
        with block_map(threads) as local:  # a cluster would spend longer on the transfers than on the work
            summaries = summarise(hops, plan, local)
        progress(stage, count, count)
        if summaries.stale is not None:
            stale_rows[plan.name] = summaries.stale.rows
        return summaries

    tops = {path.path: int(path.kept.max()) for path in whole_paths or paths}
    with block_map(threads_that_fit(whole, tops, threads, scheduler is not None), scheduler, wait) as run:
        selector = _Selector(graph, settings.criterion, run, progress)
        selection, whole_selection = selector.on(graph, paths), selector.on(whole, whole_paths)
        recommending = None
        if link_plan is not None:
            recommending = Recommending(link_plan, scored_stages(graph, whole, link_plan, threads, progress))
        summarising = Summarising(plans, summaries_of)
        write_artifact(out, graph, settings, selection, whole_selection, summarising, recommending)
    if link_plan is not None and not paths:
        log.info("Chose no closed meta-path, as the graph is large. To train a network, name some with --metapath.")
    if link_plan is not None:
        log.debug("%s", describe_plan(link_plan))
    if plans:
        log.debug("%s", describe_plans(plans))
    if stale_rows:
        log.warning("%s", describe_stale_rows(graph, stale_rows))
    return Rows(paths)


class _Selector:
    """Selects neighbours under one of `CRITERIA` on `run`, by the features of the nodes of `graph`."""

    def __init__(self, graph: Graph, criterion: str, run: BlockMap, progress: Progress) -> None:
        self._graph, self._run, self._progress = graph, run, progress
        self._scorer_of = cache(partial(_scorer, graph, criterion=criterion))

    def on(self, walked: Graph, paths: Sequence[PathStatistics]) -> Selection:
        """The selection on `paths` over the edges of `walked`. It is computed while it is written."""
        return Selection(paths, partial(self._blocks, walked), lambda path: scores_are_transit(self._scorer_on(path)))

    def _scorer_on(self, path: PathStatistics) -> Scorer:
        # Nodes of two types have no cosine, so an open path is ranked by transit probability alone.
        return self._scorer_of(path.path.node_type) if path.path.is_closed else make_scorer(None)

    def _blocks(self, walked: Graph, path: PathStatistics) -> Iterator[Kept]:
        stage = f"Selecting on {path.name}" if walked is self._graph else f"Selecting on {path.name} with every edge"
        done, count = 0, len(path.degrees)
        self._progress(stage, 0, count)
        top_t = path.top_t or walked.nodes[path.path.end_type].count
        for block in select_blocks(walk_of(walked, path.path), self._scorer_on(path), path.degrees, top_t, self._run):
            yield block
            done += len(block.indptr) - 1
            self._progress(stage, done, count)


def _measuring_threads(graph: Graph, settings: BuildSettings, top: int, threads: int | None, scheduler: Any) -> int:
    """The threads that fit in memory, if each row of the paths in `settings` is to keep `top` neighbours."""
    tops = {parse_metapath(graph, name): top for name in settings.metapaths or ()}
    return threads_that_fit(graph, tops, threads, remote=scheduler is not None)


def _measure(graph: Graph, settings: BuildSettings, run: BlockMap, progress: Progress) -> list[PathStatistics]:
    paths = [parse_metapath(graph, name) for name in settings.metapaths or ()]
    measured = []
    for path in paths:
        measured.append(_measure_path(graph, path, run, progress))
        # A saved model reads all the paths of an earlier build, even one on which these rows have no neighbour yet.
        if not (is_dated(graph, path) and graph.origin.follows):
            check_has_neighbors(measured[-1])
    # Only paths with equal degrees can have the same neighbours, so only these are walked again to tell.
    alike = Counter(one.fingerprint for one in measured)
    for number, one in enumerate(measured):
        if alike[one.fingerprint] > 1:
            measured[number] = _measure_path(graph, one.path, run, progress, identify=True)
    return split_paths(measured, settings, settings.top_t or DEFAULT_TOP_T)


def _measure_path(
    graph: Graph, path: MetaPath, run: BlockMap, progress: Progress, identify: bool = False
) -> MeasuredPath:
    walk, stage = walk_of(graph, path), f"Measuring {path.name}"
    if identify:
        stage = f"Comparing {path.name} with paths of equal degrees"
    if not is_dated(graph, path):
        return MeasuredPath(path, *count_degrees(walk, run, None, stage, progress, identify))
    nodes = graph.nodes[graph.target]
    by_time = np.argsort(nodes.times)  # rows of one snapshot share their work if they are counted together
    counts, fingerprint = count_degrees(walk, run, by_time, stage, progress, identify)
    degrees = np.empty_like(counts)
    degrees[by_time] = counts
    return MeasuredPath(path, degrees, fingerprint, nodes.rows_by(graph.task.training_time(graph)))


def _measure_again(
    whole: Graph, paths: list[PathStatistics], run: BlockMap, progress: Progress
) -> list[PathStatistics]:
    """The `paths` with their degrees in the `whole` graph. Each stays large or small, as a model learns it."""
    measured = []
    for path in paths:
        stage = f"Measuring {path.name} with every edge"
        degrees = count_degrees(walk_of(whole, path.path), run, None, stage, progress)
        measured.append(replace(path, degrees=degrees.counts))
    return measured


def _scorer(graph: Graph, node_type: str, criterion: str) -> Scorer:
    """What ranks the neighbours among the nodes of `node_type` under one of `CRITERIA`."""
    nodes = graph.nodes[node_type]
    dated = has_dated_target(graph) and node_type == graph.target
    if criterion == "topology":
        return make_scorer(None)
    if criterion == "random" and dated:  # drawn from the ids, so that later nodes change no node's features
        draws = [uniform(nodes.id_hashes, seed) for seed in range(_RANDOM_FEATURES)]
        return make_scorer(np.stack(draws, axis=1, dtype=np.float32), by_transit=False)
    if criterion == "random":
        features = np.random.default_rng(0).random((nodes.count, _RANDOM_FEATURES), np.float32)
        if nodes.id_order is not None:
            features = features[nodes.id_order.places]
        return make_scorer(features, by_transit=False)
    # Dense and sparse cosines differ in their last bits, so no row that is later than another decides between them.
    typical = nodes.rows_by(nodes.times.min()) if dated else None
    return make_scorer(nodes.features, criterion == "both", typical)
