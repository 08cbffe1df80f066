"""Times small ops in weft.core and in mlx.core, and prints a table.

Usage: PYTHONPATH=build/python python bench/python_ops.py

The two take turns, and each row counts with its fastest of 15 runs.
"""

import importlib
import timeit
from typing import Any

# All but the last four only build a graph.
STATEMENTS = [
    "a + b",
    "a * 2.0",
    "mx.exp(a)",
    "a @ b",
    "a.shape",
    "a.reshape(2, -1)",
    "a.transpose(1, 0)",
    "a.astype(mx.float16)",
    "a.sum(axis=-1, keepdims=True)",
    "a[1]",
    "a[..., 1:3, :]",
    "a[rows]",
    "mx.array(a)[1:2] = 0",
    "mx.concatenate([a, b], axis=1)",
    "mx.split(a, 2)",
    "mx.where(a, a, 0)",
    "mx.arange(4)",
    "mx.array([1, 2, 3])",
    "mx.add(a, b, stream=mx.cpu)",
    "mx.fast.rms_norm(a, None, 1e-5)",
    "mx.fast.rope(q, 4, traditional=False, base=1e4, scale=1.0, offset=3)",
    "mx.fast.scaled_dot_product_attention(q, q, q, scale=1.0)",
    "compiled(a, b)",
    "gradient(a)",
    "one.item()",
    "a.tolist()",
    "mx.eval(a + b)",
    "(a * b).sum().item()",
]
RUNS, CALLS = 15, 300


def names_for(module: str) -> dict[str, Any]:
    mx = importlib.import_module(module)
    arrays = {
        "a": mx.ones((4, 4)),
        "b": mx.ones((4, 4)),
        "q": mx.ones((1, 2, 1, 4)),
        "one": mx.ones(1),
        "rows": mx.array([0, 2]),
    }
    mx.eval(arrays)
    compiled = mx.compile(lambda a, b: a * mx.sigmoid(a) * b)
    return arrays | {"mx": mx, "compiled": compiled, "gradient": mx.grad(lambda a: (a * a).sum())}


def main() -> None:
    contestants = [names_for("weft.core"), names_for("mlx.core")]
    print("| Statement | Weft, ns | MLX, ns | Ratio |\n|---|---|---|---|")
    for statement in STATEMENTS:
        timers = [timeit.Timer(statement, globals=names) for names in contestants]
        runs = [[timer.timeit(CALLS) / CALLS * 1e9 for timer in timers] for _ in range(RUNS)]
        ours, theirs = map(min, zip(*runs, strict=True))
        print(f"| `{statement}` | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
