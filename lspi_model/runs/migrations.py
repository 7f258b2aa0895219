"""Bringing a saved model from each released format version to the next.

A migration works on parsed JSON and arrays, and spells out every value that the older version implied. It never reads
a present default.
"""

from typing import Any

import numpy as np

type Json = dict[str, Any]
type Arrays = dict[str, np.ndarray]


def _from_version_1(header: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    old, task = header["settings"], header["task"]
    settings = old | {
        "calibrate": False,
        "summaries": False,
        "fit_attention": False,
        "trees": False,
        "k": 20,
        "all_classes": True,
        "fade_decay": old["rescale"],
        "neighbor_ids": old["rescale"],
        "restore_lengths": old["rescale"] and old["model"] == "lspi",
        "own_view": old["own_view"] and old["model"] != "han",
    }
    design = {
        "settings": settings,
        "inputs": [_inputs_from_version_1(rules, settings, "voters" in task) for rules in header["rules"]],
        "task": _task_from_version_1(task),
        "criterion": task["criterion"],
        "graph": {"nodes": _nodes_from_version_1(header["rules"], task), "edges": []},
    }
    arrays = dict(arrays)
    arrays["head.linear.weight"], arrays["head.linear.bias"] = arrays.pop("head.weight"), arrays.pop("head.bias")
    smoothing, vote_weights = arrays.pop("smoothing"), arrays.pop("vote_weights")
    for name in [name for name in arrays if name.endswith(".fixed")]:
        arrays[name.replace(".fixed", ".gains")] = np.ones_like(arrays[name])
    if "classes" in task:
        arrays["head.tree_share"] = np.zeros((), np.float32)
        for trees in ("trees", "later_trees"):
            arrays[f"head.{trees}._extra_state"] = np.frombuffer(b"[]", np.uint8).copy()
        arrays["head.later_from"] = np.array(np.inf)
        arrays["head.blend_weights"] = np.array([1, smoothing.item(), *vote_weights], np.float32)
        arrays["head.usual_parts"] = np.zeros((len(design["inputs"][0]["views"]), len(task["classes"])), np.float32)
        arrays["head.offsets"] = np.zeros(len(task["classes"]), np.float32)
        even = 0.5 if task["multilabel"] else 1 / len(task["classes"])
        arrays["head.thresholds"] = np.full(len(task["classes"]), even, np.float32)
    return design, arrays


def _inputs_from_version_1(rules: Json, settings: Json, reads_labels: bool) -> Json:
    columns = [rule["name"] for rule in rules["encoding"]]
    views = [path | {"gathers": True, "columns": columns, "labels": reads_labels} for path in rules["paths"]]
    if settings["own_view"] or not views:
        views.append({"name": "(own features)", "columns": columns})
    unchanged = {key: rules[key] for key in ("node_type", "width", "encoding", "scaling")}
    return unchanged | {"id_features": rules["identities"], "views": views}


def _nodes_from_version_1(all_rules: list[Json], task: Json) -> list[Json]:
    """The training graph's nodes, as far as the model names any: those that vote, and those whose ids it learned."""
    named = []
    if "voters" in task:
        named.append((all_rules[0]["node_type"], task["voters"]["ids"], task["voters"]["marks"]))
    for rules in all_rules:
        for block in rules["identities"]:
            named.append((rules["node_type"] if block["step"] is None else block["step"][2], block["ids"], []))
    return [
        {"node_type": node_type, "ids": ids, "numbered": bool(checksums), "checksums": checksums}
        for node_type, ids, checksums in named
    ]


def _task_from_version_1(task: Json) -> Json:
    if "relation" in task:
        return {"kind": "links", "relation": task["relation"], "symmetric": task["symmetric"]}
    known = None
    if "voters" in task:
        known = task["voters"] | {"outputs": len(task["classes"])}
        known["checksums"] = known.pop("marks")
    return {"kind": "labels", "classes": task["classes"], "multilabel": task["multilabel"], "known_labels": known}


MIGRATIONS = {1: _from_version_1}
"""For each older version, the function from its design and arrays to those of the next."""
