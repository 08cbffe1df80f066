"""Runs programs that were written for MLX on Weft.

    python -m weft.mlx [--metal] script.py [arguments]
    python -m weft.mlx [--metal] -m module [arguments]
    python -m weft.mlx [--metal] -c code [arguments]

`import mlx.core` then gives weft.core. mlx.nn and mlx.optimizers come from the installed mlx.
With --metal, programs are told that Metal is available, and so use their own Metal kernels.
"""

import importlib
import runpy
import sys
import types
from pathlib import Path

from weft import core

_PARTS = ("config", "cuda", "distributed", "fast", "fft", "linalg", "metal", "random")


def install(*, metal: bool = False) -> None:
    """Makes `import mlx.core` give weft.core. Call it before anything imports MLX.

    With `metal`, mx.metal.is_available() is true and the default device is mx.gpu, which is the
    CPU if there is no GPU.
    """
    if sys.modules.get("mlx.core", core) is not core:
        raise RuntimeError("mlx.core is imported already: call weft.mlx.install() before that")
    sys.modules["mlx.core"] = core
    sys.modules.update({f"mlx.core.{name}": getattr(core, name) for name in _PARTS})
    try:
        package = importlib.import_module("mlx")
    except ModuleNotFoundError:
        package = sys.modules["mlx"] = types.ModuleType("mlx")
        package.__path__ = []
    vars(package)["core"] = core
    # Some libraries, such as transformers, know MLX's arrays by the name of their type.
    core.array.__module__ = "mlx.core"
    if metal:
        core.metal._claimed = True
        core.set_default_device(core.gpu)


def main(arguments: list[str]) -> None:
    metal = arguments[:1] == ["--metal"]
    match arguments[metal:]:
        case ["-h" | "--help", *_]:
            print(__doc__)
        case ["-m", module, *rest]:
            install(metal=metal)
            sys.argv[:] = [module, *rest]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            install(metal=metal)
            sys.argv[:] = ["-c", *rest]
            program = sys.modules["__main__"] = types.ModuleType("__main__")
            exec(compile(code, "<string>", "exec"), vars(program))
        case [script, *rest] if not script.startswith("-"):
            if not Path(script).exists():
                sys.exit(f"weft.mlx: there is no file {script}")
            install(metal=metal)
            sys.argv[:] = [script, *rest]
            if not sys.flags.safe_path:
                sys.path[0] = str(Path(script).resolve().parent)
            runpy.run_path(script, run_name="__main__")
        case _:
            print(__doc__, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
