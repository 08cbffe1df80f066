"""The same expressions in weft.core and in mlx.core: equal results, or the same class of error."""

import ast
import inspect
import re
from pathlib import Path

import pytest
from core_cases import FAMILIES, SINGLES, names_for
from twins import PARTS, assert_same, ours, theirs

CASES = FAMILIES + SINGLES.strip().splitlines()


@pytest.fixture(scope="module")
def names():
    return names_for(ours), names_for(theirs)


def evaluate(mx, expression, names):
    result = eval(expression, names)
    mx.eval(result)
    return result


@pytest.mark.parametrize("expression", CASES, ids=lambda text: text[:60])
def test_an_expression_gives_what_mlx_gives(expression, names):
    try:
        want = evaluate(theirs, expression, names[1])
    except Exception as error:
        # A list of calls is there for its values, and one failure would hide them all.
        assert not isinstance(ast.parse(expression).body[0].value, ast.Tuple), error
        assert not isinstance(error, NameError | AttributeError)
        with pytest.raises(type(error)):
            evaluate(ours, expression, names[0])
    else:
        assert_same(evaluate(ours, expression, names[0]), want)


def test_every_function_is_compared_or_has_a_test_of_its_own():
    others = Path(__file__).with_name("test_core_runtime.py").read_text()
    used = set(
        re.findall(
            r"(?:mx|writer)\.([\w.]+)", " ".join([*CASES, others, inspect.getsource(names_for)])
        )
    )
    missing = [
        prefix + name
        for prefix, module in [("", theirs), *((f"{p}.", getattr(theirs, p)) for p in PARTS)]
        for name, value in vars(module).items()
        if callable(value) and not isinstance(value, type) and name[0] != "_"
    ]
    assert [name for name in missing if name not in used] == []
