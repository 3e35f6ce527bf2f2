"""_native.pyi against the compiled module."""

import ast
import re
from pathlib import Path

from shardpack import _native


def parameters(function):
    """Names, kinds and whether each has a default."""
    arguments = function.args
    positional = ["/" for each in arguments.posonlyargs if each.arg != "self"]
    positional += [each.arg for each in arguments.args if each.arg != "self"]
    keywords = [
        (each.arg, default is not None)
        for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    return positional, len(arguments.defaults), keywords


def declared(body):
    found = {}
    for node in body:
        if isinstance(node, ast.ClassDef):
            found[node.name] = declared(node.body)
        elif isinstance(node, ast.FunctionDef):
            found[node.name] = "value" if node.decorator_list else parameters(node)
        elif isinstance(node, ast.AnnAssign):
            found[node.target.id] = "value"
    return found


def compiled(scope):
    found = {}
    for name, value in vars(scope).items():
        if isinstance(value, type):
            found[name] = compiled(value)
        elif hasattr(value, "__nb_signature__"):
            ((signature, *_),) = value.__nb_signature__
            found[name] = parameters(ast.parse(re.sub(r"\\=?\d+", "...", signature) + ": ...").body[0])
        elif isinstance(value, property) or name == "__version__" or not name.startswith("__"):
            found[name] = "value"
    return found


def test_the_stub_declares_what_the_module_has():
    stub = Path(_native.__file__).with_name("_native.pyi")
    assert declared(ast.parse(stub.read_text()).body) == compiled(_native)
