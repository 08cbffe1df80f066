"""Our Jinja against jinja2 as transformers sets it up: the same text, or an error from both."""

import itertools
import json
import random

import pytest
from binding import ROOT, models, wf
from transformers.utils.chat_template_utils import _compile_jinja_template

VARIABLES = {
    "messages": [
        {"role": "system", "content": " Be brief. "},
        {"role": "user", "content": "héllo\nwörld 🌍"},
        {"role": "assistant", "content": "<think>\na\n</think>\n\nb", "calls": [{"id": 7}]},
    ],
    "s": "  Añb <i>'q' \"d\" ß-x(y)\tΣΔΩΣ İ\r\n\n\u2028z\x7f\u00a0🌍 ",
    "d": {"b": 1, "A": [1.5, None, True, {}], "items": "é\n", "e": []},
    "numbers": [3, -1, 2.5, 0, 3],
    "words": ["b", "A", "a", "C"],
    "tree": [{"n": 1, "c": [{"n": 2, "c": [{"n": 3}]}]}, {"n": 4}],
    "huge": 2**64 - 1,
}


def lines_of(name):
    return (ROOT / "tests/data/jinja" / name).read_text(encoding="utf-8").splitlines()


def ours(template):
    text = models().chat_render(
        None, None, 0, chat_template=template, variables=json.dumps(VARIABLES)
    )
    return wf.ffi.string(text).decode() if text else None


def theirs(template):
    try:
        return _compile_jinja_template(template).render(VARIABLES)
    except Exception:
        return None


def disagreements(templates):
    results = ((template, ours(template), theirs(template)) for template in templates)
    return [result for result in results if result[1] != result[2]]


@pytest.mark.parametrize("line", lines_of("statements.txt"))
def test_statement(line):
    """Each line is a template, in which ⏎ stands for a line's end."""
    assert not disagreements(line.replace("⏎", end) for end in ["\n", "\r\n", "\r"])


@pytest.mark.filterwarnings("ignore:invalid escape")
@pytest.mark.parametrize("line", lines_of("expressions.txt"))
def test_expression(line):
    template = "{{ " + line + " }}"
    assert ours(template) == theirs(template)
    assert ", " not in line or ours(template), "an error hides the rest of the line"


VALUES = ["missing", "none", "true", "0", "-3", "2.5", "''", "'aB c'", "words", "(1, 2)", "d"]


def test_every_test_and_filter_on_every_type():
    tests = "defined undefined none boolean true false integer float number string mapping"
    tests += " sequence iterable callable lower upper even"
    filters = "string trim upper title length list first last join tojson int float abs default sum"
    uses = [f"is {name}" for name in tests.split()] + [f"| {name}" for name in filters.split()]
    assert not disagreements(f"{{{{ [{x} {use}] }}}}" for x in VALUES for use in uses)


def test_every_operator_on_every_pair_of_types():
    cases = itertools.product(VALUES, ["+", "-", "*", "//", "%", "==", "<", "in"], VALUES)
    assert not disagreements("{{ " + " ".join(case) + " }}" for case in cases)


def test_white_space_around_tags():
    rng, signs = random.Random(0), ["", "", "-", "+"]

    def piece():
        left, right = rng.choices(signs, k=2)
        tags = [f"{{%{left} set a = 1 {right}%}}", f"{{#{left} c {right}#}}", f"{{{{{left} 1 }}}}"]
        return rng.choice([*tags, "{{ 2 -}}", "\n", "\n", " ", "\t", "x", "\r\n", "\u00a0"])

    assert not disagreements("".join(piece() for _ in range(8)) for _ in range(300))
