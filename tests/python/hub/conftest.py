"""The mock hub on loopback that every test in this folder sees."""

import os
import socket

# It reads the environment once, which must be before that is mocked.
import huggingface_hub.constants  # noqa: F401
import pytest
from mock_hub import Hub
from resolving import MODEL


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
