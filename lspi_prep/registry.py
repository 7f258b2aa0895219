"""Finding the classes that a package's modules define, so that a new one needs no entry in a list."""

import importlib
import pkgutil


def subclasses_in[T](package: str, base: type[T]) -> tuple[type[T], ...]:
    """Import every module of `package`, and return the subclasses of `base` that they define, by name.

    A class from which others in the package derive is a shared base, and is left out.
    """
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
    found = {cls.__name__: cls for cls in _most_derived(base, package)}
    return tuple(found[name] for name in sorted(found))


def _most_derived[T](base: type[T], package: str) -> list[type[T]]:
    found = []
    for cls in base.__subclasses__():
        if cls.__module__.startswith(package):
            found += _most_derived(cls, package) or [cls]
    return found
