"""Files from NumPy, safetensors, gguf and MLX load with equal values, and ours load there."""

import ctypes
import io
import json
import struct
import zipfile

import gguf
import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest
import safetensors.numpy
from binding import WeftError, numpy_dtype, wf
from command import weft

ffi, lib = wf.ffi, wf.lib
GGUF_DTYPES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64"]
NUMPY_DTYPES = [*GGUF_DTYPES, "bool", "uint8", "uint16", "uint32", "uint64", "complex64"]
MLX_DTYPES = [name for name in NUMPY_DTYPES if name != "float64"] + ["bfloat16"]
BLOCK_TYPES = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4"
SHAPES = [(), (0,), (5,), (3, 0, 2), (2, 3, 4)]


def sample(dtype, shape=(2, 3, 4)):
    values = np.random.default_rng(0).uniform(0, 100, shape)
    if dtype == "complex64":
        values = values * (1 - 2j)
    return np.asarray(values > 50 if dtype == "bool" else values).astype(numpy_dtype(dtype))


def samples(dtypes, shapes=SHAPES):
    return {f"{dtype} {shape}": sample(dtype, shape) for dtype in dtypes for shape in shapes}


def owned(pointer):
    if not pointer:
        wf.raise_last_error()
    return ffi.gc(pointer, lib.wf_dict_free)


def contents(pointer):
    names = (lib.wf_dict_name(pointer, i) for i in range(lib.wf_dict_count(pointer)))
    return {ffi.string(name).decode(): wf.numpy(wf.dict_get(pointer, name)) for name in names}


def load(path, **options):
    return contents(owned(wf.load(path, **options)))


def dictionary(arrays):
    pointer = owned(lib.wf_dict_new())
    for name, array in arrays.items():
        wf.dict_set(pointer, name, array)
    return pointer


def assert_same(got, expected):
    assert sorted(got) == sorted(expected)
    for name, array in expected.items():
        assert (got[name].dtype, got[name].shape) == (array.dtype, array.shape), name
        assert got[name].tobytes() == array.tobytes(), name


def refuses(path, text, **options):
    with pytest.raises(WeftError, match=text):
        load(path, **options)


def inspect(path):
    return json.loads(weft("inspect", "--json", path))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_npy_from_numpy(path, version, order, byte_order):
    for array in samples(NUMPY_DTYPES).values():
        stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
        with path.open("wb") as file:
            np.lib.format.write_array(file, stored, version)
        assert_same(load(path), {"arr_0": array})


def test_npy_with_other_spellings_of_a_dtype(path):
    for descr in [*"?bBhHiIlLqQefdF", ">d", "|?", "<f", *NUMPY_DTYPES]:
        native = sample(np.dtype(descr).name)
        with path.open("wb") as file:
            header = {"descr": descr, "fortran_order": False, "shape": native.shape}
            np.lib.format.write_array_header_1_0(file, header)
            file.write(native.astype(descr).tobytes())
        assert np.array_equal(np.load(path), native)
        assert_same(load(path), {"arr_0": native})


def test_npy_to_numpy(path):
    for array in samples(NUMPY_DTYPES).values():
        wf.save_npy(path, wf.transpose(array))
        assert_same({"": np.load(path)}, {"": array.T})


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_from_numpy(tmp_path, save):
    arrays = samples([*NUMPY_DTYPES, "bfloat16"]) | {"a/é": sample("int64", (700, 800)).T}
    save(tmp_path / "a.npz", **arrays)
    assert_same(load(tmp_path / "a.npz"), arrays)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("count", [0, 1000])
def test_npz_to_numpy(tmp_path, compress, count):
    arrays = samples(NUMPY_DTYPES) | {"a/é": sample("int64", (300, 400))}
    arrays = dict(list(arrays.items())[:count])
    wf.save(tmp_path / "a.npz", dictionary(arrays), compress=compress)
    assert_same(dict(np.load(tmp_path / "a.npz")), arrays)
    assert_same(load(tmp_path / "a.npz"), arrays)


class Pipe(io.BytesIO):
    """zipfile cannot seek in it, and so puts each member's sizes after its data."""

    def seek(self, *_):
        raise OSError


def test_the_optional_parts_of_a_zip_archive(tmp_path):
    array, stream, old_name = sample("int8"), Pipe(), bytes(range(128, 256))
    with zipfile.ZipFile(stream, "w") as archive:
        with archive.open("Q" * 128 + ".npy", "w") as member:
            np.save(member, array)
        archive.filelist[0].comment = b"PK\6\7" + bytes(16)  # where zip64's locator would be
    plain = stream.getvalue().replace(b"Q" * 128, old_name)
    assert b"PK\7\x08" in plain
    size, start = struct.unpack("<2I", plain[-10:-2])
    signed = (
        plain[:-22] + b"PK\5\5\2\0ab" + plain[-22:-10] + struct.pack("<2IH", size + 8, start, 0)
    )
    path = tmp_path / "a.npz"
    for data in [plain, signed, plain[:-2] + b"\xff\xff" + bytes(65535)]:
        path.write_bytes(data)
        assert_same(load(path), {old_name.decode("cp437"): array})
    path.write_bytes(plain[: start + 9] + b"\x08" + plain[start + 10 :])
    refuses(path, "not UTF-8")


def test_a_saved_member_states_its_alignment(tmp_path):
    for length in range(1, 65):
        wf.save(tmp_path / "a.npz", dictionary({"x" * length: sample("int8")}))
        data, field = (tmp_path / "a.npz").read_bytes(), 30 + length + 4 + 20
        tag, size, alignment = struct.unpack_from("<3H", data, field)
        assert (tag, alignment) == (0xA11E, 64)
        assert data.index(b"\x93NUMPY") == field + 4 + size
        assert (field + 4 + size) % alignment == 0


def test_zip64_from_python(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    arrays = samples(["float32"])
    np.savez(tmp_path / "a.npz", **arrays)
    assert b"PK\6\6" in (tmp_path / "a.npz").read_bytes()
    assert_same(load(tmp_path / "a.npz"), arrays)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (object, "objects"),
        ("U3", "strings"),
        ("S3", "strings"),
        ([("x", "f4")], "structured"),
        ("M8[s]", "dates"),
        ("c16", "wider than complex64"),
        (ml_dtypes.float8_e4m3fn, "raw bytes"),
    ],
)
def test_other_numpy_dtypes_are_refused_by_name(tmp_path, dtype, name):
    np.savez(tmp_path / "a.npz", x=np.zeros(2, dtype))
    refuses(tmp_path / "a.npz", f"x.npy.*{name}")


def test_damaged_and_boastful_archives_are_refused(tmp_path):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, x=np.zeros(10**5))
    refuses(path, "unpack_limit", unpack_limit=10**5)
    whole = path.read_bytes()
    entry = whole.index(b"PK\1\2")
    for field, number, text in [(16, 1, "CRC"), (24, 2**31, "cannot hold"), (24, 999, "cut short")]:
        at = entry + field
        path.write_bytes(whole[:at] + struct.pack("<I", number) + whole[at + 4 :])
        refuses(path, text)
    listed = whole[entry:-22]
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 2, 2, 2 * len(listed), entry, 0)
    path.write_bytes(whole[:entry] + 2 * listed + end)
    refuses(path, "overlap")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/data.pkl", "x")
    refuses(path, "PyTorch")


def test_npy_arrays_follow_one_another_in_a_reader():
    stream = io.BytesIO()
    arrays = [sample("float32"), sample("bool", ()), sample("int16", (300, 300))]
    for array in arrays:
        np.save(stream, array)
    stream.seek(0)
    read = ffi.callback(
        "int64_t(void *, void *, size_t)", lambda _, at, n: stream.readinto(ffi.buffer(at, n))
    )
    reader = ffi.new("wf_reader *", {"size": ffi.sizeof("wf_reader"), "read": read})
    for array in arrays:
        assert_same(contents(owned(wf.load_from(reader))), {"arr_0": array})


def test_safetensors_both_ways(path):
    arrays = samples(NUMPY_DTYPES)
    safetensors.numpy.save_file(arrays, path, {"note": "é\n"})
    loaded = owned(wf.load(path))
    assert_same(contents(loaded), arrays)
    wf.save(path, loaded, format=lib.WF_FORMAT_SAFETENSORS)
    assert_same(safetensors.numpy.load_file(path), arrays)
    assert safetensors.safe_open(path, "np").metadata() == {"note": "é\n"}


def to_mlx(array):
    if array.dtype == ml_dtypes.bfloat16:
        return mx.array(array.view(np.uint16)).view(mx.bfloat16)
    return mx.array(array)


def from_mlx(array):
    if array.dtype == mx.bfloat16:
        return np.array(array.view(mx.uint16)).view(ml_dtypes.bfloat16)
    return np.array(array)


@pytest.mark.parametrize(
    ("suffix", "save", "dtypes"),
    [
        ("npy", lambda path, arrays: mx.save(path, *arrays.values()), ["bfloat16"]),
        ("npz", lambda path, arrays: mx.savez(path, **arrays), MLX_DTYPES),
        ("npz", lambda path, arrays: mx.savez_compressed(path, **arrays), MLX_DTYPES),
        ("safetensors", mx.save_safetensors, MLX_DTYPES),
        ("gguf", mx.save_gguf, ["float32", "float16", "int8", "int16", "int32"]),
    ],
)
def test_mlx_both_ways(tmp_path, suffix, save, dtypes):
    path = str(tmp_path / f"a.{suffix}")
    arrays = {f"arr_{i}": sample(dtype) for i, dtype in enumerate(dtypes)}
    save(path, {name: to_mlx(array) for name, array in arrays.items()})
    assert_same(load(path), arrays)
    wf.save(path, dictionary(arrays))
    loaded = {"arr_0": mx.load(path)} if suffix == "npy" else mx.load(path)
    assert_same({name: from_mlx(array) for name, array in loaded.items()}, arrays)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_file(path, arrays, raw_dtype=None, alignment=None, **options):
    writer = gguf.GGUFWriter(path, "test", **options)
    if alignment:
        writer.data_alignment = alignment
        writer.add_uint32("general.alignment", alignment)
    for name, array in arrays.items():
        writer.add_tensor(name, array, raw_dtype=raw_dtype)
    finish(writer)


@pytest.mark.parametrize("alignment", [None, 1, 24, 8192])
def test_dense_gguf_both_ways(path, alignment):
    arrays = samples(GGUF_DTYPES, [(3,), (2, 3, 5)])
    gguf_file(path, arrays, alignment=alignment)
    theirs = path.read_bytes()
    loaded = owned(wf.load(path))
    assert_same(contents(loaded), arrays)
    wf.save(path, loaded, format=lib.WF_FORMAT_GGUF)
    assert path.read_bytes() == theirs
    path.write_bytes(theirs[:4] + b"\2" + theirs[5:])
    assert_same(load(path), arrays)


def test_bfloat16_in_gguf_keeps_its_range(path):
    array = np.array([1e6, 1e-10], ml_dtypes.bfloat16)
    gguf_file(path, {"x": array.view(np.uint8)}, gguf.GGMLQuantizationType.BF16)
    assert_same(load(path), {"x": array})


@pytest.mark.parametrize("kind", list(gguf.GGMLQuantizationType), ids=lambda kind: kind.name)
def test_gguf_blocks_are_kept_or_refused_by_name(path, kind):
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = sample("uint8", (3, 2 * size))
    gguf_file(path, {"x": blocks}, kind)
    if length > 1 and kind.name not in BLOCK_TYPES.split():
        refuses(path, f"'x'.* {kind.name}$")
        return
    theirs = path.read_bytes()
    loaded = owned(wf.load(path))
    assert wf.dict_is_quantized(loaded, "x") == (length > 1)
    if length > 1:
        mode = wf.dict_get_quantized(loaded, "x").mode
        assert ffi.string(lib.wf_quant_mode_info(mode).name).decode() == kind.name
        assert_same(contents(loaded), {"x": blocks})
        expected = {"name": "x", "dtype": kind.name, "shape": [3, 2 * length], "bytes": blocks.size}
        assert inspect(path)["tensors"] == [expected]
    wf.save(path, loaded, format=lib.WF_FORMAT_GGUF)
    assert path.read_bytes() == theirs


@pytest.mark.parametrize("name", ["Q4_0", "Q8_0"])
def test_our_quantised_tensors_load_in_gguf(tmp_path, name):
    weights, kind = sample("float32", (3, 64)) - 50, gguf.GGMLQuantizationType[name]
    arrays = dictionary({})
    wf.dict_set_quantized(arrays, "w", wf.quantize(weights, mode=getattr(lib, f"WF_QUANT_{name}")))
    wf.save(tmp_path / "a.gguf", arrays)
    (tensor,) = gguf.GGUFReader(tmp_path / "a.gguf").tensors
    assert (tensor.tensor_type, list(tensor.shape)) == (kind, [64, 3])
    assert tensor.data.tobytes() == gguf.quantize(weights, kind).tobytes()
    loaded = wf.dict_get_quantized(owned(wf.load(tmp_path / "a.gguf")), "w")
    assert np.array_equal(wf.numpy(wf.dequantize(loaded)), gguf.dequantize(tensor.data, kind))


def test_gguf_metadata_of_every_type(path):
    numbers = {"uint8": 255, "int8": -128, "uint16": 65535, "int16": -2, "uint32": 2**32 - 1}
    numbers |= {"int32": -3, "uint64": 2**64 - 1, "int64": -(2**63), "bool": True}
    numbers |= {"float32": 1e-5, "float64": 1 / 3, "string": 'a\0"é\n'}
    lists = {"texts": ["a", "", "é"], "ints": [1, -2], "nested": [[1, 2], [0.5], [["x"], ["y"]]]}
    writer = gguf.GGUFWriter(path, "test")
    for name, value in numbers.items():
        getattr(writer, f"add_{name}")(name, value)
    for name, value in lists.items():
        writer.add_array(name, value)
    finish(writer)
    theirs = path.read_bytes()
    assert inspect(path)["metadata"] == {"general.architecture": "test"} | numbers | lists
    wf.save(path, owned(wf.load(path)), format=lib.WF_FORMAT_GGUF)
    assert path.read_bytes() == theirs


def test_split_gguf_loads_from_any_part(tmp_path):
    arrays = samples(GGUF_DTYPES, [(3,)])
    gguf_file(tmp_path / "m.gguf", arrays, split_max_tensors=3, small_first_shard=True)
    parts = sorted(tmp_path.iterdir())
    assert len(parts) == 4
    for part in parts:
        assert_same(load(part), arrays)
        assert inspect(part)["metadata"] == {"general.architecture": "test"}
    parts[2].write_bytes(parts[1].read_bytes())
    refuses(parts[0], "00003-of-00004.gguf, it is not that part")
    parts[2].rename(tmp_path / "alone.gguf")
    refuses(parts[0], "00003-of-00004.gguf, No such file")
    refuses(tmp_path / "alone.gguf", "one part of a split model")


def test_big_endian_gguf_is_named(path):
    gguf_file(path, {"x": sample("float32")}, endianess=gguf.GGUFEndian.BIG)
    refuses(path, "big-endian")


def test_dlpack_with_numpy():
    api = ctypes.PyDLL(None)
    api.PyCapsule_GetPointer.restype = ctypes.c_void_p
    api.PyCapsule_New.restype = ctypes.py_object

    class Lender:
        def __init__(self, array):
            self.address = ctypes.c_void_p(int(ffi.cast("uintptr_t", wf.to_dlpack(array))))

        def __dlpack__(self, **_):
            return api.PyCapsule_New(self.address, b"dltensor_versioned", None)

    for dtype in NUMPY_DTYPES:
        view = sample(dtype)[::-1, 1:, ::2].T
        capsule = ctypes.py_object(view.__dlpack__(max_version=(1, 0)))
        address = api.PyCapsule_GetPointer(capsule, b"dltensor_versioned")
        api.PyCapsule_SetName(capsule, b"used_dltensor_versioned")
        array = wf.from_dlpack(ffi.cast("wf_dlpack *", address))
        assert_same({"": wf.numpy(array)}, {"": view})
        back = np.from_dlpack(Lender(array))
        assert_same({"": back}, {"": view})
        assert np.shares_memory(back, view)
        assert not back.flags.writeable


def test_inspect_escapes_names(tmp_path):
    name = "a\x1b[2J\x9b\n\u202e"
    np.savez_compressed(tmp_path / "a.npz", **{name: sample("float16")})
    assert weft("inspect", tmp_path / "a.npz").splitlines() == [
        "npz, 1 tensor, 48 bytes",
        "",
        "Tensors:",
        r"  a\u001b[2J\u009b\n\u202e  float16  (2,3,4)  48 bytes",
    ]
    assert inspect(tmp_path / "a.npz")["tensors"][0]["name"] == name
    assert r"\u001b: No such file" in weft("inspect", tmp_path / "\x1b", status=1)
