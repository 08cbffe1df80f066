"""weft.core has every name of mlx.core, with the parameters that MLX's stubs declare."""

import ast
import inspect
from pathlib import Path

import pytest
from twins import PACKAGE, PARTS, ours, theirs

STUBS = Path(theirs.__file__).parent / "core"
MODULES = [("__init__", ours, theirs), *((p, getattr(ours, p), getattr(theirs, p)) for p in PARTS)]
# Python 2's operators, and a hook that stands for `random.state`.
ABSENT = {"__div__", "__rdiv__", "__getattr__"}


def public_names(thing):
    return {name for name in dir(thing) if not name.startswith("_") or name.endswith("__")} - ABSENT


@pytest.mark.parametrize(("name", "mine", "real"), MODULES, ids=[name for name, *_ in MODULES])
def test_every_name_exists(name, mine, real):
    assert public_names(real) - public_names(mine) == set()
    for member, value in vars(real).items():
        if isinstance(value, type) and not member.startswith("_"):
            assert public_names(value) - public_names(getattr(mine, member)) == set(), member


def declared(arguments):
    """(name, kind, default as text or None) for each parameter in a stub."""
    kind = inspect.Parameter
    positional = [(a.arg, kind.POSITIONAL_ONLY) for a in arguments.posonlyargs]
    positional += [(a.arg, kind.POSITIONAL_OR_KEYWORD) for a in arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    found = [(*pair, default) for pair, default in zip(positional, defaults, strict=True)]
    found += [(arguments.vararg.arg, kind.VAR_POSITIONAL, None)] if arguments.vararg else []
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    found += [(a.arg, kind.KEYWORD_ONLY, default) for a, default in keywords]
    found += [(arguments.kwarg.arg, kind.VAR_KEYWORD, None)] if arguments.kwarg else []
    return [(name, how, default and ast.unparse(default)) for name, how, default in found]


def functions_in(path):
    """(class or None, definition) for the public functions and methods of a stub."""
    for node in ast.parse(path.read_text()).body:
        owner = node.name if isinstance(node, ast.ClassDef) else None
        for member in node.body if owner else [node]:
            is_plain = isinstance(member, ast.FunctionDef) and not member.decorator_list
            if is_plain and not member.name.startswith("_"):
                yield owner, member


def actual(function):
    return [
        (p.name, p.kind, None if p.default is p.empty else p.default.__repr__())
        for p in inspect.signature(function).parameters.values()
    ]


def normalised(parameters):
    """A sequence may be a tuple or a list, and None stands for a dtype's default."""

    def value(name, text):
        if text is None or name == "dtype":
            return text is not None
        found = ast.literal_eval(text)
        return (tuple(found) if isinstance(found, list) else found,)

    return [(name, how, value(name, text)) for name, how, text in parameters if name != "self"]


@pytest.mark.parametrize(("name", "mine"), [row[:2] for row in MODULES], ids=lambda x: str(x)[:12])
def test_parameters_have_the_names_kinds_and_defaults_of_mlx(name, mine):
    differences = []
    for owner, node in functions_in(STUBS / f"{name}.pyi"):
        function = getattr(getattr(mine, owner) if owner else mine, node.name)
        got = normalised(actual(function))
        if owner == "array" and node.name in ("cumsum", "cumprod"):
            got = [parameter for parameter in got if parameter[0] != "dtype"]  # as the functions
        if got != normalised(declared(node.args)):
            differences.append((node.name, got, normalised(declared(node.args))))
    assert differences == []


def test_the_stub_of_array_agrees_with_its_methods():
    methods = [node for owner, node in functions_in(PACKAGE / "weft" / "_native.pyi") if owner]
    for node in methods:
        assert normalised(declared(node.args)) == normalised(actual(getattr(ours.array, node.name)))
    callables = {n for n in dir(ours.array) if n[0] != "_" and callable(getattr(ours.array, n))}
    assert {node.name for node in methods} == callables


def test_every_function_has_a_docstring():
    for _, mine, real in MODULES:
        for name in dir(real):
            if not name.startswith("_") and callable(getattr(real, name)):
                assert getattr(mine, name).__doc__, name
