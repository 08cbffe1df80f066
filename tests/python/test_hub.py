"""wf_hub_resolve against a mock hub on loopback, and beside huggingface_hub in one cache."""

import fcntl
import hashlib
import json
import os
import random
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub.constants  # reads the environment once, which must be before it is mocked
import pytest
from binding import LIBRARY, WeftError, models, wf
from command import weft
from mock_hub import Hub, Server, reply

NAME, TOKEN = "org/model", "hf_made_up"
WEIGHTS = random.Random(0).randbytes(300_000)
BLOB = hashlib.sha256(WEIGHTS).hexdigest()
SETTINGS = {
    f"{name}.json": b'{"file": "%s"}' % name.encode()
    for name in ["config", "generation_config", "tokenizer", "tokenizer_config"]
}
TO_TOKENIZE = {name: data for name, data in SETTINGS.items() if "generation" not in name}
MODEL = {**SETTINGS, "model.safetensors": WEIGHTS}
INDEX = "model.safetensors.index.json"


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """Every test here sees only this hub, an empty cache and no token."""
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    server = Hub()
    server.publish(MODEL)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    yield server
    server.close()


@pytest.fixture
def unplug(monkeypatch):
    """Points the client at a port that is ours, and refuses connections."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield lambda: monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port.getsockname()[1]}")


def cached(*parts):
    return Path("home/hub/models--org--model", *parts)


def partial():
    cached("blobs").mkdir(parents=True, exist_ok=True)
    return cached("blobs", f"{BLOB}.incomplete")


def resolve(name=NAME, progress=None, **options):
    if progress:
        options["progress"] = wf.ffi.callback(
            "wf_hub_progress",
            lambda file, done, total, _: progress(wf.ffi.string(file), done, total),
        )
    path = models().hub_resolve(name, **options) or models().raise_last_error()
    return Path(os.fsdecode(wf.ffi.string(path)))


def fails(pattern, *values, **options):
    with pytest.raises(WeftError, match=pattern) as caught:
        resolve(*values, **options)
    return str(caught.value)


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def with_python(function, *values, **options):
    place = {"endpoint": os.environ["HF_ENDPOINT"], "cache_dir": Path("home/hub").resolve()}
    return Path(function(NAME, *values, token=False, **place, **options))


def in_process():
    """Resolves in a new process, which prints the path and whether libcurl is loaded."""
    program = """if True:
        import ctypes, sys
        resolve = ctypes.CDLL(sys.argv[1]).wf_hub_resolve
        resolve.restype = ctypes.c_char_p
        print(resolve(b"org/model", None).decode(), "libcurl" in open("/proc/self/maps").read())"""
    command = [sys.executable, "-S", "-c", program, LIBRARY.with_name("libweft-models.so")]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def sharded(*shards):
    weight_map = {f"tensor{i}": shard for i, shard in enumerate(shards)}
    return {**SETTINGS, INDEX: json.dumps({"weight_map": weight_map}).encode()}


def test_only_the_needed_files_are_downloaded(hub):
    needed = {**MODEL, "chat_template.jinja": b"", "1_Pooling/config.json": b"{}"}
    needed["additional_chat_templates/é ?#%s.jinja"] = b"x"
    others = ["pytorch_model.bin", "onnx/model.onnx", "onnx/config.json", "model.fp16.safetensors"]
    hub.publish(needed | dict.fromkeys([*others, "vocab.json", "README.md", "q4.gguf"], b"no"))
    assert files_in(resolve()) == needed


def test_shards_are_those_that_the_index_names(hub):
    needed = sharded("a.safetensors", "b.safetensors", "a.safetensors")
    needed |= {"a.safetensors": b"a", "b.safetensors": b"b"}
    hub.publish(needed | {"consolidated.safetensors": b"ab"})
    assert files_in(resolve()) == needed
    (resolve() / "b.safetensors").resolve().unlink()
    assert files_in(resolve()) == needed


NUMBERED = {f"model-0000{i}-of-00002.safetensors": bytes([i]) for i in (1, 2)}


@pytest.mark.parametrize("rest", [SETTINGS, sharded("model-00001-of-00005.safetensors")])
def test_numbered_shards_with_no_index_or_a_stale_one(hub, rest):
    hub.publish(rest | NUMBERED)
    for name in [*rest, min(NUMBERED)]:
        with_python(huggingface_hub.hf_hub_download, name)
    assert files_in(resolve()) == rest | NUMBERED


def test_hashes_agree_with_hashlib_at_every_padding(hub):
    files = dict(SETTINGS)
    for size in [*range(44, 60), 63, 64, 65, 119, 120, 128]:
        files[f"weights{size}.safetensors"] = WEIGHTS[:size]
        files[f"additional_chat_templates/{size}.jinja"] = WEIGHTS[:size]
    hub.publish(files)
    assert files_in(resolve()) == files


def test_weights_are_added_later_to_the_same_commit(hub):
    folder = resolve(no_weights=True)
    assert files_in(folder) == TO_TOKENIZE
    hub.publish({**MODEL, "config.json": b"newer"})
    assert resolve() == folder
    assert files_in(folder) == MODEL


def test_a_commit_that_is_gone_gives_way_to_the_branch(hub):
    resolve(no_weights=True)
    hub.commits.clear()
    commit = hub.publish({**MODEL, "config.json": b"newer"})
    assert resolve().name == commit


def test_a_cached_model_needs_no_network_and_no_libcurl(hub):
    folder = resolve()
    hub.requests.clear()
    assert in_process().communicate()[0].split() == [str(folder), "False"]
    assert not hub.requests


def test_revisions_and_refresh(hub):
    old = resolve()
    new = hub.publish({**MODEL, "config.json": b"newer"})
    proposed = hub.publish({**MODEL, "config.json": b"proposed"}, "refs/pr/1")
    hub.requests.clear()
    assert resolve() == old
    assert resolve(refresh=True).name == resolve().name == new
    assert hub.downloads() == ["config.json"]
    assert resolve(revision="refs/pr/1").name == cached("refs/refs/pr/1").read_text() == proposed
    assert resolve(revision=old.name) == old
    fails("no branch, tag or commit 'v9'", revision="v9")
    fails("no name of a branch", revision="../../x")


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


def test_gguf_files(hub):
    parts = {f"q8/m-0000{i}-of-00002.gguf": bytes([i]) for i in (1, 2)}
    hub.publish({"config.json": b"{}", "m-q4.gguf": b"4", "mmproj-f16.gguf": b"p", **parts})
    fails("2 GGUF files.*: m-q4.gguf, q8/m-00001-of-00002.gguf$")
    fails("no such file; its GGUF files are: m-q4.gguf, q8/", f"{NAME}/m-q5.gguf")
    assert resolve(f"{NAME}/m-q4.gguf").read_bytes() == b"4"
    assert resolve(f"{NAME}/q8/m-00002-of-00002.gguf").read_bytes() == b"\1"
    assert hub.downloads() == ["m-q4.gguf", *parts]
    fails("2 GGUF files")
    hub.publish({"only.gguf": b"1", "mmproj.gguf": b"p", "mtp-only.gguf": b"d"})
    assert resolve(refresh=True, no_weights=True).name == "only.gguf"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({**SETTINGS, "pytorch_model.bin": b"x"}, "only in pytorch_model.bin.*save_pretrained"),
        (SETTINGS, "no model.safetensors"),
        ({**sharded("a.safetensors", "b.safetensors"), "a.safetensors": b"a"}, "shard b.* missing"),
        ({"m-00001-of-00002.gguf": b"1"}, "part m-00002-of-00002.gguf is missing"),
        ({**SETTINGS, INDEX: b"{}"}, "no weight_map"),
        ({**SETTINGS, min(NUMBERED): b"1"}, "1 numbered shards, not 2"),
        *[
            ({**sharded(name), name: b"x"}, "outside the model's folder")
            for name in ["../../../../x.safetensors", "a/../../x", "a\\..\\x", "a\0b", "/x/"]
        ],
        ({"../../../../x.gguf": b"x"}, "no GGUF file"),
    ],
)
def test_a_repository_that_cannot_be_used(hub, files, message):
    hub.publish(files)
    fails(message)
    assert not [name for name in hub.downloads() if name.endswith(("x", ".safetensors", ".bin"))]
    assert not list(Path().rglob("x*"))


def test_a_commit_from_the_hub_cannot_be_a_path(hub):
    hub.tamper = lambda request, answer: reply(200, {"sha": "../" * 13 + "x"})
    fails("names no commit")
    hub.tamper = lambda request, answer: reply(200, b"<html>Log in</html>")
    fails("not JSON")


@pytest.mark.parametrize(
    "name",
    ["./a/b", "../a", "~/a", "a b/c", "a/b/c", "a/", "a.b", "a/b.gguf", "a/b/../c.gguf", "a--b/c"],
)
def test_a_mistyped_path_never_reaches_the_hub(hub, name):
    assert "No such file or directory" in fails(None, name)
    assert not hub.requests


def test_a_path_comes_before_a_name(hub):
    Path(NAME).mkdir(parents=True)
    assert resolve(NAME) == Path(NAME)
    Path("broken").symlink_to("nowhere")
    fails("link that leads nowhere", "broken")
    fails("on the hub is owner/name", "a.gguf")
    assert not hub.requests
    fails(
        "no such file or folder.*check the spelling; if the model is private, set HF_TOKEN", "org/x"
    )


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


def test_a_gated_model(hub, monkeypatch):
    def gate(request, answer):
        if request.headers["Authorization"] == f"Bearer {TOKEN}":
            return answer
        answer.body = answer.body.replace(BLOB.encode(), b"*" * 64)
        return reply(401, X_Error_Code="GatedRepo") if "safetensors" in request.path else answer

    hub.tamper = gate
    fails("gated: ask for access at https://huggingface.co/org/model, and set HF_TOKEN")
    monkeypatch.setenv("HF_TOKEN", "hf_other")
    assert "hf_other" not in fails("gated.*check that your token is valid")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert files_in(resolve()) == MODEL


@pytest.mark.parametrize("text", [TOKEN, f"{TOKEN}\n", f"\ufeff {TOKEN}\r\n"])
def test_the_token_goes_to_the_hub_only(hub, text):
    Path("home").mkdir()
    Path("home/token").write_text(text)
    moved = "/org/old/"
    hub.tamper = lambda request, answer: (
        reply(307, Location=request.url.replace(moved, f"/{NAME}/"))
        if moved in request.url
        else answer
    )
    assert files_in(resolve("org/old")) == MODEL
    assert {request.headers["Authorization"] for request in hub.requests} == {f"Bearer {TOKEN}"}
    assert [request.headers["Authorization"] for request in hub.cdn.requests] == [None]


def test_a_next_page_elsewhere_gets_no_token(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.cdn.answer = hub.route

    def send_elsewhere(request, answer):
        if "Link" in answer.headers:
            answer.headers["Link"] = answer.headers["Link"].replace(hub.url, hub.cdn.url)
        return answer

    hub.tamper = send_elsewhere
    resolve(no_weights=True)
    assert [request.headers["Authorization"] for request in hub.cdn.requests] == [None]


def test_a_token_cannot_add_a_header(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\r\nX-More: 1")
    assert TOKEN not in fails("HF_TOKEN holds something other than one access token")
    assert not hub.requests


def test_redirects_are_bounded_and_stay_on_http(hub, tmp_path):
    hub.tamper = lambda request, answer: reply(302, Location=request.url)
    fails("redirects over 10 times")
    hub.tamper = lambda request, answer: reply(302, Location=(tmp_path / "local").as_uri())
    fails("not https")


def test_a_cut_download_resumes(hub):
    hub.cdn.tamper = lambda request, answer: reply(
        answer.code, answer.body, cut=0 if "Range" in request.headers else 1000
    )
    fails("model.safetensors: the download was cut after 1000 bytes.*run again to resume")
    assert partial().read_bytes() == WEIGHTS[:1000]
    assert not list(cached("snapshots").rglob("model.safetensors"))
    hub.cdn.requests.clear()
    hub.cdn.tamper = lambda request, answer: reply(answer.code, answer.body, cut=200_000)
    assert files_in(resolve()) == MODEL
    assert [r.headers["Range"] for r in hub.cdn.requests] == ["bytes=1000-", "bytes=201000-"]
    assert not partial().exists()


@pytest.mark.parametrize("size", [999, len(WEIGHTS), len(WEIGHTS) + 1])
@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize("has_ranges", [True, False])
def test_any_leftover_ends_in_the_right_file(hub, size, is_right, has_ranges):
    partial().write_bytes((WEIGHTS + b"x")[:size] if is_right else bytes(size))
    if not has_ranges:
        hub.cdn.tamper = lambda request, answer: reply(200, WEIGHTS)
    assert files_in(resolve()) == MODEL


@pytest.mark.parametrize(
    ("body", "message"),
    [(WEIGHTS[::-1], "damaged"), (WEIGHTS + b"x", "sends more than"), (WEIGHTS[:9], "cut after 9")],
    ids=["damaged", "long", "short"],
)
def test_wrong_contents_never_enter_the_cache(hub, body, message):
    hub.cdn.tamper = lambda request, answer: reply(200, body)
    fails(message)
    assert not cached("blobs", BLOB).exists()


def test_a_small_file_is_checked_too(hub):
    hub.tamper = lambda request, answer: (
        reply(200, answer.body.upper()) if request.path.endswith("/config.json") else answer
    )
    fails("config.json: it arrived damaged")


def test_a_busy_or_silent_server_is_tried_again(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    hub.tamper = lambda request, answer: reply(503) if len(hub.requests) == 1 else answer
    hub.cdn.tamper = lambda request, answer: time.sleep(30 * (len(hub.cdn.requests) == 1)) or answer
    assert files_in(resolve()) == MODEL
    assert len(hub.cdn.requests) == 2


def test_the_hubs_rate_limit_is_waited_for_or_told(hub):
    def limited(seconds):
        return reply(429, RateLimit=f'"api";r=0;t={seconds}')

    hub.tamper = lambda request, answer: limited(280)
    fails("too many requests.*try again in 280 s, or set HF_TOKEN")
    assert len(hub.requests) == 1
    start = time.monotonic()
    hub.tamper = lambda request, answer: limited(1) if len(hub.requests) == 2 else answer
    assert files_in(resolve()) == MODEL
    assert time.monotonic() - start >= 1


def test_a_full_disk(hub):
    partial().symlink_to("/dev/full")
    fails("No space left on device.*free some space")
    partial().unlink()
    size = b'"size": %d' % len(WEIGHTS)

    def inflate(request, answer):
        answer.body = answer.body.replace(size, b'"size": %d' % 2**60)
        return answer

    hub.tamper = inflate
    fails("needs .* MB more.*set HF_HUB_CACHE")


def test_progress_ends_each_file_once_and_can_stop():
    fails("stopped", progress=lambda file, done, total: file != b"model.safetensors")
    calls = []
    resolve(progress=lambda *call: not calls.append(call))
    amounts = [done for _, done, _ in calls]
    assert amounts == sorted(amounts)
    assert amounts.count(len(WEIGHTS)) == 1
    assert calls[-1] == (b"model.safetensors", len(WEIGHTS), len(WEIGHTS))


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


def test_the_command_takes_a_revision_and_refreshes(hub):
    def publish(word, *ref):
        model = {"type": "WordLevel", "vocab": {word: 0}, "unk_token": word}
        hub.publish({"tokenizer.json": json.dumps({"model": model}).encode()}, *ref)

    def token(*flags):
        return weft("tokenize", "--model", NAME, *flags, "x").split()[1]

    publish("old")
    assert token() == "old"
    publish("new")
    publish("tagged", "v1")
    assert [token(), token("--refresh"), token("--revision=v1")] == ["old", "new", "tagged"]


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


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_is_used(hub, monkeypatch, variable):
    proxy = Server(hub.route)
    monkeypatch.setenv(variable, proxy.url)
    assert files_in(resolve(no_weights=True)) == TO_TOKENIZE
    assert not hub.requests
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert files_in(resolve()) == MODEL
    assert hub.requests
    proxy.close()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_certificates_are_checked(monkeypatch, tmp_path):
    command = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out own.pem -subj /CN=mock"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("own.pem", "key.pem")
    secure = Hub(tls)
    secure.publish(MODEL)
    monkeypatch.setenv("HF_ENDPOINT", secure.url + "/")
    fails("certificate is not trusted.*SSL_CERT_FILE")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    assert files_in(resolve(no_weights=True)) == TO_TOKENIZE
    fails("not https")  # its CDN is plain
    secure.close()
