"""Type names that PyG's `to_hetero` takes. It makes module names and Python variables of them."""

import re
from collections.abc import Collection, Iterable

from ..errors import optional

torch = optional("torch", "pyg")


def node_type_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct name for each of the node types' `names`, which is the same unless PyG would fail on it."""
    modules = torch.nn.ModuleDict()
    legal = {}
    for name in names:
        variable = re.sub("[ :-]", "_", f"x_{name}")  # as PyG spells it
        legal[name] = variable.isidentifier() and not hasattr(modules, name)
    renamed = {name: name for name in legal if legal[name]}
    for name in legal:
        if not legal[name]:
            renamed[name] = identifier(name, "node", {*renamed.values(), *dir(modules)})
    return renamed


def identifier(name: str, prefix: str, taken: Collection[str]) -> str:
    """`name` as a Python identifier that is not `taken`, after `prefix` if it cannot start one. `~` becomes `rev_`."""
    letters = [letter if f"_{letter}".isidentifier() else "_" for letter in name.replace("~", "rev_")]
    stem = re.sub("_+", "_", "".join(letters)).strip("_")  # PyG joins an edge type's parts with two underscores.
    if not stem.isidentifier():
        stem = f"{prefix}_{stem}".rstrip("_")
    free, number = stem, 1
    while free in taken:
        number += 1
        free = f"{stem}_{number}"
    return free
