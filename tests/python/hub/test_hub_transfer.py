"""Downloads: tokens, redirects, resuming, checksums and servers that fail."""

import shutil
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from mock_hub import Hub, Server, reply
from resolving import (
    BLOB,
    MODEL,
    NAME,
    TO_TOKENIZE,
    TOKEN,
    WEIGHTS,
    cached,
    fails,
    files_in,
    partial,
    resolve,
    sharded,
)


def test_hashes_agree_with_hashlib_at_every_padding(hub):
    sizes = [*range(44, 60), 63, 64, 65, 119, 120, 128]
    files = sharded(*(f"weights{size}.safetensors" for size in sizes))
    for size in sizes:
        files[f"weights{size}.safetensors"] = WEIGHTS[:size]
        files[f"additional_chat_templates/{size}.jinja"] = WEIGHTS[:size]
    hub.publish(files)
    assert files_in(resolve()) == files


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
