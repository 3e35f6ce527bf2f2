"""The public names of the Python package, as a release freezes them."""

import inspect

import shardpack


def parameters(function):
    """Each parameter's name, whether a position may give it, and whether it may be left out."""
    return [
        [each.name, each.kind != each.KEYWORD_ONLY, each.default is not each.empty]
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and not each.name.startswith("_")
    ]


def signatures():
    """By dotted name. What cannot be called, or has no promised constructor, has no parameters."""
    made_by_us = ("Sample", "BatchInfo", "Mix", "PackSummary", "SplitSummary")
    found = {}
    for module in (shardpack, shardpack.outputs, shardpack.recipes, shardpack.steps):
        for name in module.__all__:
            value, dotted = getattr(module, name), f"{module.__name__}.{name}"
            is_error = isinstance(value, type) and issubclass(value, Exception)
            found[dotted] = (
                parameters(value) if callable(value) and not is_error and name not in made_by_us else []
            )
            for kind in getattr(value, "__mro__", ()):
                members = dict.fromkeys(vars(kind).get("__annotations__", ())) | vars(kind)
                for member, body in members.items() if kind.__module__.startswith("shardpack") else ():
                    if not member.startswith("_"):
                        found[f"{dotted}.{member}"] = parameters(body) if inspect.isfunction(body) else []
    del found["shardpack.Loader.prefetch_factor"]  # It is there only for Accelerate.
    return found
