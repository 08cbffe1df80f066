"""Decoding, converting and resizing images, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from binding import WeftError, models
from pictures import picture
from PIL import Image, ImageOps

wf = models()
FILTERS = ["BICUBIC", "BILINEAR", "LANCZOS", "NEAREST", "BOX", "HAMMING"]


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decoded(data, **options):
    return wf.numpy(wf.image_decode(data, len(data), **options))


def assert_as_pillow(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    np.testing.assert_array_equal(decoded(data), image.convert(mode))
    np.testing.assert_array_equal(decoded(data, channels=3), image.convert(mode).convert("RGB"))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize(
    "options",
    [{}, {"progressive": True}, {"subsampling": 0}, {"subsampling": 1, "restart_marker_rows": 1}],
)
def test_jpeg(mode, options):
    image = Image.frombytes(mode, (53, 37), picture(37, 53, len(mode)).tobytes())
    assert_as_pillow(saved(image, "JPEG", **options))


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *[(mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]],
        ("P", {"bits": 2}),
        ("P", {"transparency": bytes(range(0, 250, 2))}),
        ("L", {"transparency": 255}),
        ("RGB", {"transparency": (255, 255, 255)}),
    ],
)
def test_png(mode, options):
    image = Image.fromarray(picture(21, 35, 4 if "A" in mode else 3)).convert(mode)
    assert_as_pillow(saved(image, "PNG", **options))


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_of(samples, interlaced=False, size=None, after=b""):
    """A PNG file of a kind that Pillow does not write."""
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [*adam7, (1, 0, 2, 1)] if interlaced else [(0, 0, 1, 1)]
    rows = [row for y, x, down, across in passes for row in samples[y::down, x::across]]
    colour = {1: 0, 2: 4, 3: 2, 4: 6}[samples.shape[2]]
    width, height = size or samples.shape[1::-1]
    header = struct.pack(">IIBBBBB", width, height, 8 * samples.itemsize, colour, 0, 0, interlaced)
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + pixels + after + chunk(b"IEND", b"")


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bits_keep_their_high_byte(channels, interlaced):
    samples = np.random.default_rng(0).integers(0, 65536, (13, 19, channels)).astype(">u2")
    data = png_of(samples, interlaced)
    spread = {1: [0, 0, 0], 2: [0, 0, 0, 1]}.get(channels, slice(None))
    np.testing.assert_array_equal(decoded(data), samples[..., spread] >> 8)
    if channels > 1:  # Pillow clips 16-bit grey in place of scaling it
        assert_as_pillow(data)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("order", "<>")
def test_orientation(orientation, order):
    exif = Image.Exif()
    exif.endian = order
    exif.update({0x010F: "A camera", 0x0112: orientation})
    pixels = picture(9, 14)
    for kind in ["JPEG", "PNG"]:
        data = saved(Image.fromarray(pixels), kind, exif=exif.tobytes())
        assert_as_pillow(data)
        stored = decoded(data, ignore_orientation=True)
        np.testing.assert_array_equal(stored, Image.open(io.BytesIO(data)))
    assert_as_pillow(png_of(pixels, after=chunk(b"eXIf", exif.tobytes()[6:])))


def test_conversions():
    pixels = picture(64, 64, 4)
    image = Image.fromarray(pixels)
    grey = wf.image_convert(pixels, 1)
    np.testing.assert_array_equal(wf.numpy(grey)[..., 0], image.convert("L"))
    again = image.convert("L").convert("RGBA")
    np.testing.assert_array_equal(wf.numpy(wf.image_convert(grey, 4)), again)

    colour, alpha = np.mgrid[:256, :256].astype(np.uint8)
    pixels = np.stack([colour, colour, colour, alpha], -1)
    white = Image.alpha_composite(Image.new("RGBA", (256, 256), "white"), Image.fromarray(pixels))
    got = wf.numpy(wf.image_convert(pixels, 3, over_white=True))
    np.testing.assert_array_equal(got, white.convert("RGB"))


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_resizing(name, channels):
    random = np.random.default_rng(channels)
    edges = [(1, 1, 5, 7), (40, 30, 1, 1), (9, 700, 9, 400), (900, 3, 20, 3), (60, 50, 40, 40)]
    edges += [(61, 50, 40, 40), (48, 64, 24, 32), (20, 30, 20, 30), (20, 30, 60, 90)]
    for height, width, *size in edges + random.integers(1, 90, (40, 4)).tolist():
        pixels = picture(height, width, channels)
        image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
        wanted = np.atleast_3d(image.resize(size[::-1], Image.Resampling[name]))
        got = wf.image_resize(pixels, *size, filter=getattr(wf.lib, f"WF_FILTER_{name}"))
        np.testing.assert_array_equal(wf.numpy(got), wanted, f"{height, width} to {size}")


@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {})]
)
def test_a_file_that_is_cut_anywhere_is_refused_or_whole(kind, options):
    data = saved(Image.fromarray(picture(20, 20)), kind, **options)
    whole = decoded(data)
    for length in range(len(data)):
        try:
            np.testing.assert_array_equal(decoded(data[:length]), whole)
        except WeftError as error:
            assert length < 4 or "cut short" in str(error)


def test_the_limit_is_applied_before_decoding():
    with pytest.raises(WeftError, match="20000 x 9000 is past the limit of 178956970 pixels"):
        decoded(png_of(picture(1, 1), size=(20000, 9000)))
    data = saved(Image.fromarray(picture(8, 8)), "JPEG")
    with pytest.raises(WeftError, match="65000 x 65000 is past the limit"):
        decoded(data.replace(b"\x08\0\x08\0\x08", b"\x08\xfd\xe8\xfd\xe8"))


@pytest.mark.parametrize("kind", ["GIF", "WebP", "BMP", "TIFF", "AVIF", "PDF"])
def test_other_formats_are_named(kind):
    with pytest.raises(WeftError, match=f"its format is {kind}; convert it"):
        decoded(saved(Image.fromarray(picture(8, 8)), kind))
