"""The cache: shared with huggingface_hub and between processes, damaged, and offline."""

import fcntl
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pytest
from mock_hub import reply
from resolving import (
    BLOB,
    MODEL,
    NAME,
    SETTINGS,
    TO_TOKENIZE,
    WEIGHTS,
    cached,
    fails,
    files_in,
    in_process,
    resolve,
    with_python,
)


def test_a_cached_model_needs_no_network_and_no_libcurl(hub):
    folder = resolve()
    hub.requests.clear()
    assert in_process().communicate()[0].split() == [str(folder), "False"]
    assert not hub.requests


def test_python_uses_what_weft_downloaded(hub):
    folder = resolve()
    assert Path("home/hub/CACHEDIR.TAG").read_text().startswith("Signature: 8a477f597d28d17278")
    hub.cdn.requests.clear()
    assert with_python(huggingface_hub.snapshot_download, local_files_only=True) == folder
    assert with_python(huggingface_hub.hf_hub_download, "model.safetensors").parent == folder
    assert not hub.cdn.requests
    tree = huggingface_hub.get_cached_repo_tree(NAME, cache_dir="home/hub")
    assert {file.path: file.size for file in tree} == {name: len(MODEL[name]) for name in MODEL}
    assert not huggingface_hub.scan_cache_dir("home/hub").warnings


@pytest.mark.parametrize("whole", [True, False])
def test_weft_uses_what_python_downloaded(hub, whole):
    if whole:
        with_python(huggingface_hub.snapshot_download)
    for name in MODEL:
        folder = with_python(huggingface_hub.hf_hub_download, name).parent
    hub.requests.clear()
    assert resolve() == folder
    assert not hub.requests


def test_weft_completes_what_python_began(hub):
    with_python(huggingface_hub.hf_hub_download, "model.safetensors")
    hub.requests.clear()
    assert files_in(resolve()) == MODEL
    assert hub.downloads() == sorted(SETTINGS)


def test_an_old_name_with_no_owner_is_cached_where_python_looks(hub):
    hub.tamper = lambda request, answer: (
        reply(307, Location=request.url.replace("/old/", f"/{NAME}/"))
        if "/old/" in request.url
        else answer
    )
    folder = resolve("old")
    assert files_in(folder) == MODEL
    found = huggingface_hub.try_to_load_from_cache("old", "config.json", Path("home/hub").resolve())
    assert Path(found).parent == folder
    fails("no such file or folder.*usually owner/name", "model")


def test_processes_at_once_download_each_file_once(hub):
    hub.cdn.tamper = lambda request, answer: time.sleep(0.2) or answer
    paths = {process.communicate()[0].split()[0] for process in [in_process() for _ in range(3)]}
    assert [files_in(Path(path)) for path in paths] == [MODEL]
    assert hub.downloads() == sorted(MODEL)


def test_a_process_takes_over_from_one_that_is_killed(hub):
    arrived, killed = threading.Event(), threading.Event()

    def stall(request, answer):
        if "Range" not in request.headers:
            return reply(answer.code, answer.body, cut=1000)
        arrived.set()
        killed.wait(30)
        return answer

    hub.cdn.tamper = stall
    first = in_process()
    assert arrived.wait(30)
    second = in_process()
    first.kill()
    first.communicate()
    killed.set()
    assert files_in(Path(second.communicate()[0].split()[0])) == MODEL
    assert [r.headers["Range"] for r in hub.cdn.requests] == [None, "bytes=1000-", "bytes=1000-"]


@pytest.mark.parametrize("damage", [None, b"", b"\xff{" * 50], ids=["gone", "empty", "garbled"])
def test_any_damaged_file_of_the_cache_is_made_up_for(damage):
    folder = resolve()
    paths = [path for path in Path("home/hub").rglob("*") if path.is_file()]
    assert len(paths) == 3 * len(MODEL) + 3  # blobs, links and locks; the ref, tree and tag
    for path in paths:
        path.unlink()
        if damage is not None:
            path.write_bytes(damage)
        assert resolve() == folder
        assert files_in(folder) == MODEL, path


def test_what_stands_in_a_files_place_is_not_taken_for_it():
    path = resolve() / "config.json"
    path.unlink()
    path.mkdir()
    fails("cannot write .*config.json")


def test_a_lock_is_open_to_the_group_as_pythons_is():
    before = os.umask(0o022)
    try:
        with_python(huggingface_hub.hf_hub_download, "config.json")
        theirs = {path.stat().st_mode for path in Path("home/hub/.locks").glob("*/*")}
        resolve()
    finally:
        os.umask(before)
    assert {path.stat().st_mode for path in Path("home/hub/.locks").glob("*/*")} == theirs


def test_the_lock_that_python_takes_is_honoured(hub):
    path, waits = Path("home/hub/.locks/models--org--model", f"{BLOB}.lock"), []
    path.parent.mkdir(parents=True)
    with ThreadPoolExecutor() as pool, path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        result = pool.submit(resolve, progress=lambda file, *_: not waits.append(file))
        while waits.count(b"model.safetensors") < 2 and not result.done():
            time.sleep(0.02)
        cached("blobs", BLOB).write_bytes(WEIGHTS)
    assert files_in(result.result()) == MODEL
    assert not hub.cdn.requests


def test_with_no_network(hub, unplug):
    hub.publish({**MODEL, "modules.json": b"[]"})
    folder = resolve()
    unplug()
    fails("not in the cache, and the hub cannot be reached.*check the network", "org/other")
    fails("cannot be reached", refresh=True)
    (folder / "modules.json").unlink()
    assert resolve() == folder
    record = cached("trees", f"{folder.name}.json")
    whole = record.read_bytes()
    record.write_bytes(whole[:50])
    assert resolve() == folder
    record.write_bytes(whole)
    (folder / "model.safetensors").unlink()
    fails("the cache lacks its model.safetensors, and the hub cannot be reached")


def test_offline(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "True")
    fails("not in the cache, and HF_HUB_OFFLINE forbids")
    assert not hub.requests


def test_a_tokenizer_that_python_downloaded_needs_nothing_more(hub):
    folder = with_python(huggingface_hub.snapshot_download, allow_patterns=list(TO_TOKENIZE))
    hub.requests.clear()
    assert resolve(no_weights=True) == folder
    assert not hub.requests


def test_a_read_only_cache_is_used_as_it_is(hub, monkeypatch, tmp_path):
    hub.publish({**MODEL, "modules.json": b"[]"})
    monkeypatch.setenv("HF_HOME", "home")
    folder = resolve()
    (folder / "modules.json").unlink()
    hub.requests.clear()
    tmp_path.chmod(0o755)
    cached().chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        assert resolve() == folder
        fails("cannot write .*Permission denied.*set HF_HUB_CACHE", refresh=True)
        fails("not in the cache, and cannot write .*Permission denied", revision="v1")
    finally:
        os.seteuid(user)
    assert not hub.requests


def test_a_closed_folder_hides_a_path_unless_it_is_the_current_one(monkeypatch):
    with tempfile.TemporaryDirectory() as shared:
        monkeypatch.setenv("HF_HOME", shared)
        folder = resolve()
        for path in [Path(shared), Path()]:
            path.chmod(0o755)
        Path("org").mkdir(0)
        user = os.geteuid()
        here = os.open(".", os.O_RDONLY)
        try:
            os.seteuid(user or 65534)  # root may look anywhere
            fails("org/model: Permission denied")
            os.seteuid(user)
            os.fchmod(here, 0)
            os.seteuid(user or 65534)
            assert resolve() == folder
        finally:
            os.seteuid(user)
            os.fchmod(here, 0o700)
            os.close(here)
            Path("org").rmdir()


@pytest.mark.parametrize(
    ("variables", "root"),
    [
        ({}, ".cache/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/xdg"}, "xdg/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/xdg", "HF_HOME": "~/a b"}, "a b/hub"),
        ({"HF_HOME": "~/a", "HF_HUB_CACHE": "~/c"}, "c"),
        (
            {"HF_HOME": "$HOME/${PART}x$PART/$WEFT_UNSET${PART", "PART": "p"},
            "pxp/$WEFT_UNSET${PART/hub",
        ),
    ],
)
def test_where_the_cache_is(monkeypatch, tmp_path, variables, root):
    for name, value in {"HOME": tmp_path, "HF_HOME": "", "XDG_CACHE_HOME": "", **variables}.items():
        monkeypatch.setenv(name, str(value))
    assert resolve().parents[2] == tmp_path / root
