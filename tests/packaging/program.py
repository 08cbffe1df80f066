"""A user's MLX program, for a Python that has weft under the prefix in its argument, and no mlx."""

import sys
from importlib import metadata
from pathlib import Path

import mlx.core as mx
import weft

package = Path(weft.__file__).parent
assert package.is_relative_to(sys.argv[1]) and metadata.version("weft") == weft.__version__
assert (package / "py.typed").exists() and (package / "_native.pyi").exists()

x, wanted = mx.random.normal((64, 2), key=mx.random.key(0)), mx.array([2.0, -3.0])
gradient = mx.compile(mx.grad(lambda w: mx.mean((x @ w - x @ wanted) ** 2)))
w = mx.zeros(2)
for _ in range(100):
    w -= 0.2 * gradient(w)
    mx.eval(w)
assert mx.allclose(w, wanted, atol=1e-3), w
print(f"weft {weft.__version__} on {mx.device_info()['device_name']} learnt {w}")
