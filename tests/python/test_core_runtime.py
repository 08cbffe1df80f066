"""weft.core among the rest of Python: threads, signals, memory, files, and the launcher."""

import gc
import io
import pickle
import reprlib
import shutil
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gguf
import ml_dtypes
import numpy as np
import pytest
from binding import ROOT
from twins import assert_same, environment, theirs
from twins import ours as mx


def python(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_launcher_runs_a_script_as_python_does(tmp_path):
    (tmp_path / "beside.py").write_text("from mlx.core.fast import rope")
    (tmp_path / "script.py").write_text(
        "import sys, beside, weft.core\n"
        "print(beside.rope is weft.core.fast.rope, sys.argv[1:], __name__)"
    )
    assert python("-m", "weft.mlx", tmp_path / "script.py", "-m") == "True ['-m'] __main__\n"


def test_mlxs_own_layers_and_optimizers_give_what_they_give_on_mlx(tmp_path):
    program = ROOT / "tests" / "python" / "nn_program.py"
    python("-m", "weft.mlx", program, tmp_path / "ours", MLX_DISABLE_COMPILE="")
    python(program, tmp_path / "theirs")
    with np.load(tmp_path / "ours.npz") as got, np.load(tmp_path / "theirs.npz") as want:
        assert sorted(got) == sorted(want)
        for name in want:
            np.testing.assert_allclose(got[name], want[name], 1e-4, 1e-4, err_msg=name, strict=True)


def test_programs_can_be_told_that_metal_is_there():
    code = (
        "import mlx.core as mx; print(mx.metal.is_available(), mx.default_device(), mx.ones(1) + 1)"
    )
    assert (
        python("-m", "weft.mlx", "--metal", "-c", code)
        == "True Device(gpu, 0) array([2], dtype=float32)\n"
    )


def test_installing_after_mlx_is_imported_is_refused():
    import weft.mlx

    with pytest.raises(RuntimeError, match="imported already"):
        weft.mlx.install()


def test_other_threads_run_during_an_eval_and_one_can_interrupt_it():
    python(
        "-c",
        """
import os, signal, threading, weft.core as mx
a = mx.ones((2048, 2048))
for _ in range(3000):  # minutes of work
    a = a @ a
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    mx.eval(a)
except KeyboardInterrupt:
    assert mx.sum(mx.ones(3, stream=(s := mx.new_stream(mx.cpu))), stream=s).item() == 3
else:
    raise SystemExit("the eval was not interrupted")
""",
        WEFT_DEVICE="cpu",
        WEFT_THREADS="1",
    )


def test_a_child_of_fork_computes():
    python(
        "-c",
        """
import multiprocessing, weft.core as mx
a = mx.ones((300, 300))
mx.async_eval(b := a @ a)
def total(n):
    return (b @ a).sum() * n
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert all(abs(x.item() / 300**4 - 2) < 1e-5 for x in pool.map(total, [2, 2]))
""",
        WEFT_DEVICE="cpu",
    )


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs openmpi-bin")
def test_two_processes_exchange_arrays():
    code = """
import weft.core as mx, weft.core.distributed as d
group = d.init(strict=True)
rank, x = group.rank(), mx.array([1, 2]) + 10 * group.rank()
found = [op(x).tolist() for op in (d.all_sum, d.all_max, d.all_min, d.all_gather, d.sum_scatter)]
assert found == [[12, 14], [11, 12], [1, 2], [1, 2, 11, 12], [12 + 2 * rank]]
assert (d.recv_like(x, 0) if rank else d.send(x, 1)).tolist() == [1, 2]
assert group.split(0, 1 - rank).rank() == 1 - rank and group.split(rank).size() == 1
"""
    launch = ROOT / "tests" / "distributed" / "launch.sh"
    subprocess.run([launch, "2", sys.executable, "-c", code], env=environment(), check=True)


def test_threads_share_arrays_and_compiled_functions():
    base = mx.arange(1000.0).sqrt()
    scaled = mx.compile(lambda a, n: mx.grad(lambda b: (b * b).sum() * n)(a))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: scaled(base, n % 3)[4].item(), range(60)))
    assert found == [4.0 * (n % 3) for n in range(60)]


def test_the_default_device_is_for_all_threads_and_a_context_for_one():
    first = mx.default_device()
    other = mx.gpu if first == mx.cpu else mx.cpu
    with ThreadPoolExecutor(1) as pool:
        with mx.stream(stream := mx.new_thread_unsafe_stream(other)):
            assert (mx.default_device(), mx.default_stream(other)) == (other, stream)
            assert pool.submit(mx.default_device).result() == first
        assert mx.default_device() == first and mx.default_stream(other) != stream
        mx.set_default_device(other)
        assert pool.submit(lambda: (mx.default_device(), mx.ones(2).sum().item())).result() == (
            other,
            2,
        )
    mx.set_default_device(first)
    mx.set_default_stream(stream)
    assert mx.default_stream(other) == stream
    mx.clear_streams()
    assert mx.default_stream(other) != stream
    assert mx.device_info().keys() == theirs.device_info().keys()
    assert mx.cuda.is_available() == (mx.device_info(mx.gpu)["architecture"] == "cuda")


class ChosenError(Exception):
    pass


def fail(*_):
    raise ChosenError


def with_failing_rule(rule):
    function = mx.custom_function(lambda a: a.sum())
    getattr(function, rule)(fail)
    return function


@pytest.mark.parametrize("transformed", [
    mx.grad(fail), mx.vmap(fail), mx.compile(fail), mx.checkpoint(fail),
    mx.grad(mx.vmap(mx.compile(fail))),
    lambda a: mx.vjp(fail, [a], [a]), lambda a: mx.jvp(fail, [a], [a]),
    mx.grad(lambda a: with_failing_rule("vjp")(a) + with_failing_rule("vjp")(a)),
    lambda a: mx.jvp(with_failing_rule("jvp"), [a], [a]), mx.vmap(with_failing_rule("vmap")),
])  # fmt: skip
def test_an_exception_passes_through_a_transform_and_leaves_no_trace(transformed):
    with pytest.raises(ChosenError):
        transformed(mx.ones(2))
    assert mx.grad(mx.square)(mx.array(3.0)).item() == 6


@pytest.fixture
def compiling():
    mx.enable_compile()
    yield
    mx.disable_compile()


def test_compile_traces_once_for_each_kind_of_call_and_carries_state(compiling):
    state, traces = {"total": mx.array(0.0)}, []

    @partial(mx.compile, inputs=state, outputs=state)
    def add(a, factor):
        traces.append(a.shape)
        state["total"] += a.sum() * factor
        return mx.random.uniform()

    draws = [
        add(mx.ones(n), factor).item() for n, factor in [(2, 1), (2, 1), (3, 1), (2, 10), (3, 1)]
    ]
    assert (state["total"].item(), traces, len(set(draws))) == (30, [(2,), (3,), (2,)], 5)
    with pytest.raises(ValueError, match="class 'object'"):
        add(mx.ones(2), object())
    with pytest.raises(ValueError):
        mx.compile(lambda a: a.item())(mx.ones(1))
    with pytest.raises(ChosenError):
        mx.compile(fail, state)()
    assert state["total"].item() == 30


def test_compile_follows_state_by_its_keys_and_ignores_what_lies_beside_it(compiling):
    state, traces = {"a": mx.array(5), "b": mx.array(3), "log": []}, []

    @partial(mx.compile, inputs=state)
    def difference():
        traces.append(None)
        return state["a"] - state["b"]

    assert difference().item() == 2
    state["log"].append({"note": object()})
    assert (difference().item(), len(traces)) == (2, 1)
    state["a"] = state.pop("a")
    assert difference().item() == 2


def test_the_dictionaries_of_custom_rules_are_read_by_their_keys():
    def scale(p):
        return {"y": 3 * p["y"], "x": 5 * p["x"]}

    function = mx.custom_function(lambda p: {"x": 5 * p["x"], "y": 3 * p["y"]})
    function.vjp(lambda _, cotangents, outputs: scale(cotangents))
    function.jvp(lambda _, tangents: scale(tangents))
    function.vmap(lambda p, _: (scale(p), 0))

    def flat(x, y):
        return list(function({"x": x, "y": y}).values())

    ones = [mx.ones(1), mx.ones(1)]
    for found in mx.vjp(flat, ones, ones)[1], mx.jvp(flat, ones, ones)[1], mx.vmap(flat)(*ones):
        assert [a.item() for a in found] == [5, 3]


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda a: mx.vjp(mx.sin, [a], []), ValueError, "needs a cotangent"),
        (lambda a: mx.jvp(lambda _: None, [a], [a]), TypeError, "must give an array"),
        (lambda a: mx.split(a, 2, axis=5), ValueError, r"\[split\] axis 5"),
        (lambda a: mx.unstack(a[0]), ValueError, r"\[unstack\] axis 0"),
        (lambda a: mx.random.truncated_normal(a, mx.ones(3)), ValueError, r"\(2,?\).*\(3,?\)"),
        (lambda a: mx.sum(a, axis=""), TypeError, "axis"),
        (lambda a: mx.zeros(b"2"), TypeError, "shape"),
        (lambda a: mx.set_default_stream(mx.cpu), TypeError, "not a stream"),
        (lambda a: mx.default_stream(None), TypeError, "not a device"),
    ],
)
def test_a_refusal_names_its_cause(call, kind, words):
    with pytest.raises(kind, match=words):
        call(mx.ones(2))


def test_axes_and_argnums_may_be_numpy_arrays():
    def results(mx):
        a, both = mx.array([[1.0, 2.0], [3.0, 4.0]]), np.array([0, 1])
        return (
            mx.linalg.norm(a, "fro", axis=both),
            mx.tensordot(a, a, axes=np.array([[0], [1]])),
            mx.grad(lambda a, b: (a * b).sum(), argnums=both)(a, a + 1),
        )

    assert_same(results(mx), results(theirs))


def test_a_context_of_print_options_may_be_entered_twice():
    with (context := mx.printoptions(precision=2)), context:
        pass
    assert mx.get_printoptions().precision == -1


def test_memory_stays_flat_and_a_cache_is_written_in_place():
    cache = mx.zeros((256, 1024))
    function = mx.custom_function(mx.sin)
    function.vjp(lambda primal, cotangent, output: cotangent)
    mx.eval(cache)
    gc.collect()
    before = mx.get_active_memory()
    mx.reset_peak_memory()
    for step in range(50):
        cache[step] = mx.grad(lambda a: function(a).sum())(mx.ones(1024))
        mx.eval(cache[: step + 1].sum())
    assert mx.get_peak_memory() - before < cache.nbytes / 4
    assert mx.get_active_memory() - before < 4096 and cache.sum().item() == 50 * 1024


def test_limits_and_settings_are_remembered():
    for set_limit in mx.set_memory_limit, mx.set_wired_limit, mx.set_cache_limit:
        earlier = set_limit(1 << 20)
        assert set_limit(earlier) == 1 << 20
    mx.clear_cache()
    assert mx.get_cache_memory() == 0 < mx.get_memory_limit()
    mx.config.update("SOME_SETTING", 3)
    mx.set_printoptions(1)
    text = repr(mx.array(0.26))
    mx.set_printoptions()
    assert (mx.config.get("SOME_SETTING", 0), text) == (3, "array(0.3, dtype=float32)")
    with pytest.raises(MemoryError):
        mx.eval(mx.ones(1 << 46, stream=mx.cpu))


def test_metal_has_the_older_names_of_the_memory_functions_and_no_captures():
    older = [
        mx.metal.get_active_memory,
        mx.metal.get_peak_memory,
        mx.metal.reset_peak_memory,
        mx.metal.get_cache_memory,
        mx.metal.set_memory_limit,
        mx.metal.set_cache_limit,
        mx.metal.set_wired_limit,
        mx.metal.clear_cache,
    ]
    assert all(function is getattr(mx, function.__name__) for function in older)
    assert (mx.metal.device_info(), mx.metal.stop_capture()) == ({}, None)
    with pytest.raises(RuntimeError, match="WEFT_TRACE"):
        mx.metal.start_capture("capture")


def test_numpy_shares_our_memory_which_outlasts_assignments():
    a = mx.arange(12).reshape(3, 4)[::-1, ::2]
    first, second = np.asarray(a), np.from_dlpack(a)
    assert np.shares_memory(first, second) and not (first.flags.writeable or second.flags.writeable)
    a[:] = 0
    mx.eval(a)
    del a
    assert first.tolist() == second.tolist() == [[8, 10], [4, 6], [0, 2]]


def test_we_share_numpys_memory_for_as_long_as_we_need_it():
    source = np.arange(6, dtype=np.float32)
    alive = weakref.ref(source)
    shared, copied = mx.from_dlpack(source), mx.array(source)
    assert np.shares_memory(np.asarray(shared), source)
    assert not np.shares_memory(np.asarray(copied), source)
    total = shared.sum()
    del source, shared
    assert alive() is not None
    mx.async_eval(total)
    assert total.item() == 15
    # The worker lets go just after it has ended the work, and the next call frees the source.
    deadline = time.monotonic() + 10
    while alive() is not None and time.monotonic() < deadline:
        mx.synchronize()
    assert alive() is None


def test_arrays_come_from_what_mlx_refuses_too():
    assert mx.array(np.array([1.5], ml_dtypes.bfloat16)).dtype == mx.bfloat16
    assert mx.array(np.arange(2, dtype=">i4")).tolist() == [0, 1]
    assert mx.array([np.ones(1), [np.float32(2)]]).tolist() == [[1], [2]]
    assert mx.array(2**64 - 1).item() == 2**64 - 1
    assert mx.array(theirs.ones(2, theirs.bfloat16)).tolist() == [1, 1]
    cycle = []
    cycle.append(cycle)
    for bad in (2**64, [-1, 2**63], cycle, np.array(["a"])):
        with pytest.raises(ValueError):
            mx.array(bad)
    with pytest.raises(RecursionError):
        mx.eval(cycle)


def test_an_index_out_of_range_is_an_error():
    a = mx.arange(3)
    for read in (lambda: a[3], lambda: a[-(2**70)], lambda: a[mx.array([3])].tolist()):
        with pytest.raises(IndexError):
            read()
    assert list(reversed(a))[0].item() == 2  # noqa: RUF015


class Tagged(mx.array):
    tag = "mine"


def test_arrays_and_functions_behave_as_python_objects():
    a = Tagged([1, 2])
    assert (a + 1).tolist() == [2, 3] and weakref.ref(a)() is a and {a: 1}[a] == 1
    assert reprlib.repr(mx.array(1)) == "array(1, dtype=int32)"
    things = [mx.tanh, mx.fft.fft, mx.bool_, mx.cpu]
    assert pickle.loads(pickle.dumps(things)) == things
    assert a.__array_namespace__() is mx
    assert mx.__array_namespace_info__().dtypes(kind="bool") == {"bool": mx.bool_}
    copy = pickle.loads(pickle.dumps(a))
    assert (type(copy), copy.tolist()) == (Tagged, [1, 2])


@pytest.mark.parametrize("use", [
    mx.eval, mx.async_eval, mx.exp, mx.sum, mx.array, mx.grad(mx.sum), len, repr, float, memoryview,
    lambda a: a + 1, lambda a: -a, lambda a: a[0], lambda a: a.shape, lambda a: a.tolist(),
    lambda a: mx.stack([a]), lambda a: mx.ones(1)[a], lambda a: mx.save(io.BytesIO(), a),
])  # fmt: skip
def test_an_array_from_new_alone_is_refused(use):
    with pytest.raises(TypeError, match="__init__ has not run"):
        use(mx.array.__new__(mx.array))


def test_a_failure_keeps_its_class_while_python_ends():
    code = """
import weft.core as mx
class Last:
    def __del__(self):
        try:
            self.a.reshape(7)
        except ValueError:
            print("caught")
last = Last()
last.a, last.cycle = mx.ones(2), last
"""
    assert python("-c", code) == "caught\n"


def test_what_mlx_rounds_away_is_refused():
    with pytest.raises(TypeError, match="needs floats"):
        mx.array([9]).at[0].divide(3)
    with pytest.raises(ValueError, match="53 bits"):
        mx.arange(2**53 + 1, 2**53 + 4)
    assert mx.arange(0, 2**60, 2**58).tolist() == list(range(0, 2**60, 2**58))


@pytest.mark.parametrize("leaf", [0, []])
def test_lists_that_repeat_beyond_any_memory_are_refused_at_once(leaf):
    for _ in range(6):
        leaf = [leaf] * 1000
    with pytest.raises(MemoryError, match="no room"):
        mx.array(leaf)


def test_numpy_may_write_over_a_file_that_was_loaded(tmp_path):
    path = tmp_path / "large.npy"
    np.save(path, np.ones(1 << 21, np.int32))
    a = mx.load(path)
    np.save(path, np.zeros(1 << 21, np.int32))
    assert a.sum().item() == 1 << 21


@pytest.mark.parametrize("format", ["safetensors", "gguf"])
def test_mlx_reads_our_files_and_we_read_its(tmp_path, format):
    for writer in mx, theirs:
        arrays, metadata = {"a": writer.arange(6.0).reshape(2, 3).T}, {"text": "é"}
        if format == "gguf":
            metadata |= {"texts": ["a", "b"], "number": writer.array(3), "list": writer.ones(2)}
        save = writer.save_gguf if format == "gguf" else writer.save_safetensors
        save(tmp_path / "file", arrays, metadata)
        path = tmp_path / f"file.{format}"
        assert_same(mx.load(path, return_metadata=True), theirs.load(path, return_metadata=True))


def test_quantised_gguf_tensors_load_as_in_mlx(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "q.gguf", "none")
    for kind in gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0:
        blocks = gguf.quantize(np.sin(np.arange(128, dtype=np.float32)).reshape(2, 64), kind)
        writer.add_tensor(f"{kind.name}.weight", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert_same(mx.load(tmp_path / "q.gguf"), theirs.load(tmp_path / "q.gguf"))


def test_a_file_objects_own_exception_is_what_is_raised():
    class Broken(io.RawIOBase):
        read = write = fail

    with pytest.raises(ChosenError):
        mx.save(Broken(), mx.ones(2))
    with pytest.raises(ChosenError):
        mx.load(Broken(), format="npy")


def test_exported_functions_load_with_their_signatures(tmp_path):
    path, weight = tmp_path / "f.mlxfn", mx.array([1.0, 2.0])
    mx.export_function(
        path,
        lambda a, b: (a @ weight, -b),
        mx.ones((3, 2)),
        b=mx.array(1),
        shapeless=True,
        metadata="text",
    )
    function, metadata = mx.import_function(path, return_metadata=True)
    assert [a.tolist() for a in function(mx.ones((4, 2)), b=mx.array(5))] == [[3] * 4, -5]
    assert metadata == "text"
    with mx.exporter(path, mx.sum) as exporter:
        exporter(mx.ones(2))
        exporter((mx.ones(3, mx.int32),))
    function = mx.import_function(path)
    assert [function(a)[0].item() for a in (weight, mx.arange(3))] == [3, 3]
    with pytest.raises(ValueError, match="no signature"):
        function(mx.ones(4))
    mx.export_to_dot(text := io.StringIO(), result=weight.exp())
    assert text.getvalue().startswith("digraph") and "result" in text.getvalue()


def test_a_metal_kernel_runs_and_cuda_needs_source():
    source = "uint i = thread_position_in_grid.x; out[i] = T(a[i]) * N + shift;"
    kernel = mx.fast.metal_kernel("scale", ["a", "shift"], ["out"], source)
    launch = {
        "output_shapes": [(4,)],
        "output_dtypes": [mx.float32],
        "grid": (3, 1, 1),
        "threadgroup": (3, 1, 1),
    }
    (out,) = kernel(
        inputs=[mx.arange(3), 0.5], template=[("T", mx.float32), ("N", 2)], init_value=9, **launch
    )
    assert out.tolist() == [0.5, 2.5, 4.5, 9]
    with pytest.raises(ValueError, match="CUDA"):
        mx.eval(
            mx.fast.cuda_kernel("k", [], ["out"], "out[0] = 1;")(inputs=[], stream=mx.cpu, **launch)
        )
    with pytest.raises(NotImplementedError):
        mx.fast.precompiled_cuda_kernel(
            name="k", compiled_source=b"", inputs=[], scalars=[], **launch
        )
