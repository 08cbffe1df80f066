"""Audio files against soundfile and soxr, and the acoustic ops against PyTorch and others."""

import struct

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
import torch
from binding import WeftError
from running import assert_close, wf
from transformers import audio_utils

KINDS = {
    "wav": ("WAV", "PCM_24"),
    "wavex": ("WAVEX", "FLOAT"),
    "rf64": ("RF64", "PCM_16"),
    "aiff": ("AIFF", "PCM_16"),
    "flac": ("FLAC", "PCM_16"),
    "mp3": ("MP3", "MPEG_LAYER_III"),
    "vorbis": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
}


def noise(*shape):
    return np.random.default_rng(sum(shape)).uniform(-0.5, 0.5, shape).astype(np.float32)


def saved(path, kind, audio, rate=48000):
    soundfile.write(path, audio.T, rate, format=KINDS[kind][0], subtype=KINDS[kind][1])
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_reads_whatever_its_name(tmp_path, kind):
    path = saved(tmp_path / "sound.dat", kind, noise(2 if kind == "mp3" else 3, 100_000))
    wanted = soundfile.read(path, dtype="float32")[0]
    assert_close(wf.numpy(wf.audio_load(path)), wanted.T)
    mono = wf.numpy(wf.audio_load(path, sample_rate=16000, mono=True))
    assert_close(mono, soxr.resample(wanted.mean(1), 48000, 16000))


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_file_is_refused_unless_allowed(tmp_path, kind):
    path = saved(tmp_path / "sound", kind, noise(1, 200_000))
    whole, data = wf.numpy(wf.audio_load(path)), path.read_bytes()
    for size in [30, len(data) - 900, len(data) * 2 // 3]:
        path.write_bytes(data[:size])
        with pytest.raises(WeftError, match="cut short"):
            wf.audio_load(path)
    start = wf.numpy(wf.audio_load(path, allow_cut=True))
    assert 50_000 < start.size < whole.size
    assert_close(start[:, :50_000], whole[:, :50_000])


def test_an_rf64_file_is_judged_by_its_samples(tmp_path):
    path = saved(tmp_path / "sound", "rf64", noise(1, 1000))
    data = path.read_bytes()
    path.write_bytes(data[:-2])
    with pytest.raises(WeftError, match="cut short"):
        wf.audio_load(path)
    path.write_bytes(data[:20] + struct.pack("<q", len(data) + 100) + data[28:])
    assert wf.numpy(wf.audio_load(path)).size == 1000


def id3(size, footer=False):
    rest = bytes([4, 0, 0x10 * footer, 0, 0, size >> 7, size & 127])
    return b"ID3" + rest + bytes(size) + (b"3DI" + rest) * footer


APE = b"".join(
    b"APETAGEX" + struct.pack("<4I8x", 2000, 32, 0, flags) for flags in [0xA0000000, 0x80000000]
)


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"", id3(9000, True)), (id3(40) + id3(50), b""), (b"", APE + b"TAG" + bytes(125))],
    ids=["appended", "two in front", "APE and ID3v1"],
)
def test_tags_around_an_mp3_hide_no_cut_or_joint_and_are_none(tmp_path, before, after):
    path = saved(tmp_path / "sound", "mp3", noise(1, 50_000))
    data = before + path.read_bytes() + after
    path.write_bytes(data)
    assert wf.numpy(wf.audio_load(path)).size == 50_000
    for spoiled, message in [(data[:5000], "cut short"), (2 * data, "several files")]:
        path.write_bytes(spoiled)
        with pytest.raises(WeftError, match=message):
            wf.audio_load(path)


@pytest.mark.parametrize("kind", ["wav", "aiff", "flac"])
def test_a_tag_may_stand_before_other_formats(tmp_path, kind):
    path = saved(tmp_path / "sound", kind, noise(1, 5000))
    wanted = soundfile.read(path, dtype="float32")[0]
    path.write_bytes(id3(41) + path.read_bytes())
    assert_close(wf.numpy(wf.audio_load(path))[0], wanted)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(WeftError, match="cut short"):
        wf.audio_load(path)


def test_an_mp3_that_states_no_length_is_read_to_its_end(tmp_path):
    """A length that is guessed from its first frame, which is large, would be far too small."""
    audio = np.concatenate([noise(1, 5000), np.zeros((1, 400_000), np.float32)], 1)
    data = saved(tmp_path / "sound", "mp3", audio).read_bytes()
    first_sound = data.index(b"\xff\xfb", data.index(b"Xing") + 150)
    for tag in [b"", b"ID3\4\0\0\0\0\0\x20" + bytes(32)]:
        (tmp_path / "sound").write_bytes(tag + data[first_sound:])
        assert 0 <= wf.numpy(wf.audio_load(tmp_path / "sound")).size - audio.size < 3 * 1152


@pytest.mark.parametrize("kind", ["mp3", "vorbis", "opus"])
def test_files_that_were_put_end_to_end_are_refused(tmp_path, kind):
    parts = [saved(tmp_path / "sound", kind, noise(1, 50_000)).read_bytes() for _ in range(2)]
    for data in [parts[0] + parts[1], 2 * parts[0], parts[0] + b"TAG" + bytes(125) + parts[1]]:
        (tmp_path / "sound").write_bytes(data)
        with pytest.raises(WeftError, match="several files"):
            wf.audio_load(tmp_path / "sound")


@pytest.mark.parametrize("kind", ["vorbis", "opus"])
def test_an_ogg_file_with_a_hole_is_refused_unless_allowed(tmp_path, kind):
    path = saved(tmp_path / "sound", kind, noise(1, 200_000))
    data = path.read_bytes()
    pages = [b"OggS\0" + rest for rest in data.split(b"OggS\0")[1:]]
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in [len(data) // 2, -50]]
    for spoiled in [*flipped, b"".join(pages[:4] + pages[5:])]:
        path.write_bytes(spoiled)
        with pytest.raises(WeftError, match="spoiled or missing"):
            wf.audio_load(path)
        assert 100_000 < wf.numpy(wf.audio_load(path, allow_cut=True)).size < 200_000
    path.write_bytes(data + b"TAG" + bytes(125))
    assert wf.numpy(wf.audio_load(path)).size == 200_000
    path.write_bytes(b"".join(pages[:2] + pages[3:-1]))  # as from a live stream
    assert 50_000 < wf.numpy(wf.audio_load(path)).size < 200_000


def with_checksum(page):
    blank, total = page[:22] + bytes(4) + page[26:], 0
    for byte in blank:
        total ^= byte << 24
        for _ in range(8):
            total = total << 1 ^ (total >> 31) * 0x104C11DB7
    return page[:22] + struct.pack("<I", total) + page[26:]


def test_an_opus_file_whose_last_page_is_trimmed_but_not_marked_is_whole(tmp_path):
    """So is the last file that ffmpeg cuts a sound into."""
    path = saved(tmp_path / "sound", "opus", noise(1, 50_000))
    wanted, data = soundfile.read(path, dtype="float32")[0], path.read_bytes()
    last = data.rindex(b"OggS\0\4")
    path.write_bytes(data[:last] + with_checksum(b"OggS\0\0" + data[last + 6 :]))
    assert_close(wf.numpy(wf.audio_load(path))[0], wanted)


@pytest.mark.parametrize(
    ("packet", "name"),
    [
        (b"\x7fFLAC", "FLAC"),
        (b"Speex   ", "Speex"),
        (b"\x80theora", "Theora"),
        (b"fishead\0", "Skeleton"),
    ],
)
def test_an_ogg_file_of_another_codec_is_named_and_not_called_damaged(tmp_path, packet, name):
    page = b"OggS\0\2" + bytes(20) + bytes([1, 64]) + packet.ljust(64, b"\0")
    (tmp_path / "sound").write_bytes(with_checksum(page))
    with pytest.raises(WeftError, match=f"an Ogg {name} file.*ffmpeg"):
        wf.audio_load(tmp_path / "sound")


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_soundfile_reads_a_saved_file(tmp_path, dtype):
    wf.audio_save(tmp_path / "a.wav", noise(3, 9001), 22050, dtype=dtype)
    got, rate = soundfile.read(tmp_path / "a.wav")
    assert rate == 22050
    assert np.abs(got.T - noise(3, 9001)).max() <= (dtype == "int16") * 2**-16


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett"])
@pytest.mark.parametrize(("length", "symmetric"), [(1, False), (9, False), (16, True)])
def test_windows(name, length, symmetric):
    got = wf.signal_window(
        getattr(wf.lib, f"WF_WINDOW_{name.upper()}"), length, symmetric=symmetric
    )
    assert_close(wf.numpy(got), getattr(torch, f"{name}_window")(length, not symmetric).numpy())


@pytest.mark.parametrize(
    ("length", "hop", "points", "mode"),
    [(400, 160, 400, "reflect"), (63, 10, 40, "constant"), (64, 16, 64, None)],
)
def test_stft_and_its_inverse(length, hop, points, mode):
    signal, window = noise(2, 3001), torch.hamming_window(points)
    theirs = {
        "n_fft": length,
        "hop_length": hop,
        "win_length": points,
        "window": window,
        "center": bool(mode),
    }
    ours = {"hop": hop, "window": window.numpy(), "no_centering": not mode}
    wanted = torch.stft(torch.tensor(signal), **theirs, pad_mode=mode, return_complex=True)
    got = wf.stft(signal, length, **ours, pad_with_zeros=mode == "constant")
    assert_close(wf.numpy(got), wanted.mT.numpy(), 1e-5)
    changed = wanted * wanted
    got = wf.istft(changed.mT.numpy(), length, **ours)
    assert_close(wf.numpy(got), torch.istft(changed, **theirs).numpy(), 1e-5)


@pytest.mark.parametrize(("scale", "norm"), [("slaney", "slaney"), ("htk", None), ("kaldi", None)])
def test_mel_filters(scale, norm):
    wanted = audio_utils.mel_filter_bank(257, 40, 30, 7600, 16000, norm, scale, scale == "kaldi")
    scale = getattr(wf.lib, f"WF_MEL_{scale.upper()}")
    got = wf.mel_filters(16000, 512, bands=40, low=30, high=7600, scale=scale, unit_peaks=not norm)
    assert_close(wf.numpy(got), wanted, 1e-5)


def test_kaldi_filter_bank():
    signal = noise(8000) * 32768 + 100
    wanted = audio_utils.spectrogram(
        signal,
        audio_utils.window_function(400, "povey", periodic=False),
        frame_length=400,
        hop_length=160,
        fft_length=512,
        power=2.0,
        center=False,
        preemphasis=0.97,
        mel_filters=audio_utils.mel_filter_bank(257, 80, 20, 8000, 16000, None, "kaldi", True),
        log_mel="log",
        remove_dc_offset=True,
    )
    assert_close(wf.numpy(wf.kaldi_filter_bank(signal, 16000, bands=80)), wanted.T)


def test_loudness_follows_the_standards_recursive_filters():
    audio = np.cumsum(noise(2, 6, 144_000), -1) / 200 * np.linspace(0, 1, 144_000) ** 3
    shelf = [1.53512485958697, -2.69169618940638, 1.19839281085285]
    weighted = scipy.signal.lfilter(shelf, [1, -1.69065929318241, 0.73248077421585], audio)
    weighted = scipy.signal.lfilter([1, -2, 1], [1, -1.99004745483398, 0.99007225036621], weighted)
    blocks = np.lib.stride_tricks.sliding_window_view(weighted**2, 19200, -1)[..., ::4800, :]
    wanted = []
    for powers in [1, 1, 1, 0, 1.41, 1.41] @ blocks.mean(-1):
        powers = powers[10 * np.log10(powers) - 0.691 > -70]
        wanted.append(10 * np.log10(powers[powers > powers.mean() / 10].mean()) - 0.691)
    got = wf.numpy(wf.loudness(audio.astype(np.float32), 48000))
    np.testing.assert_allclose(got, wanted, atol=1e-3)
