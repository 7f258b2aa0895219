"""The check that later rows have the same sort of times as the graph that they follow."""

from ..errors import LspiError
from .columns import Column
from .graph import Graph
from .nodes import NodeSet
from .relations import spell_relation
from .times import check_one_kind, check_one_unit, spell_span


def check_times_match(earlier: Graph, later: Graph) -> None:
    """Refuse a `later` state of a graph whose tables differ from the `earlier` ones in their times or horizon."""
    for node_type, nodes in later.nodes.items():
        if node_type in earlier.nodes:
            check_same_time(earlier.nodes[node_type].time, nodes.time, f"{node_type} nodes")
            check_same_horizon(earlier.nodes[node_type], nodes, node_type)
    old_keys = {relation.key for relation in earlier.relations}
    for relation in later.relations:
        if relation.key in old_keys:
            rows = f"edges of {spell_relation(relation.key)}"
            check_same_time(earlier.edge_time(relation.key), later.edge_time(relation.key), rows)


def check_same_time(old: Column | None, new: Column | None, rows: str) -> None:
    """Refuse the `new` time of some `rows`, such as "case nodes", unless it can stand beside their `old` one."""
    if old is not None and new is None:
        raise LspiError(f'its {rows} have times, but the new ones have none. Give them one, as in time = "{old.name}".')
    if old is None and new is not None:
        raise LspiError(
            f"its {rows} have no times, but the new ones have. Leave them out, or build the whole tables without "
            "--like or --extend and train again."
        )
    if old is not None and new is not None:
        times = {f"its {rows}": old, "the new ones": new}
        check_one_kind(times)
        check_one_unit(times)


def check_same_horizon(old: NodeSet, new: NodeSet, node_type: str) -> None:
    """Refuse `new` nodes of `node_type` whose labels are known after another span than those of the `old` ones."""
    if old.horizon == new.horizon:
        return
    dates = old.time is not None and old.time.kind == "time"
    before, now = (spell_span(nodes.horizon, dates) if nodes.horizon else "none" for nodes in (old, new))
    raise LspiError(
        f"the horizon of its {node_type} nodes is {before}, but that of the new ones is {now}. Give the same, or "
        "build the whole tables without --like or --extend and train again."
    )
