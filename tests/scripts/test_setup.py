"""Installing packages, with stand-ins for apt, and downloading data from a local server."""

import functools
import hashlib
import http.server
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

FILES = {"images.gz": b"pixels", "labels.gz": b"classes"}
APT = 'echo "apt-get $*" >&2'


@pytest.fixture
def checkout(tmp_path):
    scripts = tmp_path / "a checkout" / "scripts"
    shutil.copytree(Path(__file__).parents[2] / "scripts", scripts)
    (scripts / "packages.txt").write_text("# Note.\nbuild here absent\n\ntest extra\nlint here\n")
    sums = (f"{hashlib.md5(data).hexdigest()}  {name}\n" for name, data in FILES.items())
    (scripts / "fashion-mnist.md5").write_text("".join(sums))
    return scripts.parent


def run(script, *arguments, **environment):
    environment = os.environ | {"WEFT_INSTALL_PACKAGES": "1"} | environment
    return subprocess.run([script, *arguments], env=environment, capture_output=True, text=True)


def set_up(checkout, purpose, user=0, apt=APT, sudo='echo sudo >&2; "$@"', **environment):
    """Runs setup.sh on a machine that has only the package `here`."""
    tools = checkout / "tools"
    tools.mkdir()
    for name in ["bash", "env", "dirname", "true"]:
        (tools / name).symlink_to(shutil.which(name))
    stand_ins = {
        "id": f"echo {user}",
        "sudo": sudo,
        "dpkg-query": '[ "$4" = here ] && echo "<installed>"',
        "apt-get": apt,
    }
    for name, body in stand_ins.items():
        if body:
            (tools / name).write_text(f"#!/bin/sh\n{body}\n")
            (tools / name).chmod(0o755)
    return run(checkout / "scripts/setup.sh", purpose, PATH=str(tools), **environment)


@pytest.mark.parametrize("user", [0, 1000])
def test_only_missing_packages_are_installed_with_sudo_unless_root(checkout, user):
    result = set_up(checkout, "build", user)
    assert result.returncode == 0
    assert result.stderr.startswith("Installing with apt: absent\n")
    assert result.stderr.endswith("--no-install-recommends absent\n")
    assert ("sudo" in result.stderr) == (user != 0)


def test_nothing_is_said_when_nothing_is_missing(checkout):
    result = set_up(checkout, "lint")
    assert (result.returncode, result.stderr) == (0, "")


def test_installing_can_be_turned_off(checkout):
    result = set_up(checkout, "build", WEFT_INSTALL_PACKAGES="0")
    assert (result.returncode, result.stderr) == (0, "Going on without these packages: absent\n")


@pytest.mark.parametrize("fault", [{"apt": "exit 100"}, {"sudo": "exit 1"}, {"sudo": None}])
def test_a_failed_install_gives_the_command_for_root(checkout, fault):
    result = set_up(checkout, "build", user=1000, **fault)
    assert result.returncode == 1
    assert "not found" not in result.stderr
    assert result.stderr.endswith("apt-get install --no-install-recommends absent\n")


def test_other_systems_get_the_list(checkout):
    result = set_up(checkout, "build", apt=None)
    assert result.returncode == 0
    assert result.stderr.endswith("packages: here absent\n")


@pytest.fixture
def mirror(tmp_path):
    folder = tmp_path / "mirror"
    folder.mkdir()
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    return folder


def download(checkout, mirror):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=mirror)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        script = checkout / "scripts/fashion-mnist.sh"
        result = run(script, WEFT_FASHION_MNIST_URL=url, no_proxy="127.0.0.1")
        server.shutdown()
    kept = {path.name: path.read_bytes() for path in (checkout / "data/fashion-mnist").iterdir()}
    return result, kept


def test_data_is_downloaded_once(checkout, mirror):
    for downloads in [2, 0]:
        result, kept = download(checkout, mirror)
        assert result.stdout == f"{checkout}/data/fashion-mnist\n"
        assert result.stderr.count("Downloading") == downloads
        assert kept == FILES


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda path: path.write_bytes(b"clas"), "has MD5"), (Path.unlink, "could not download")],
)
def test_a_bad_download_is_not_kept_and_the_next_run_resumes(checkout, mirror, damage, message):
    damage(mirror / "labels.gz")
    result, kept = download(checkout, mirror)
    assert result.returncode == 1
    assert message in result.stderr
    assert kept == {"images.gz": b"pixels"}

    (mirror / "labels.gz").write_bytes(FILES["labels.gz"])
    result, kept = download(checkout, mirror)
    assert result.stderr.count("Downloading") == 1
    assert kept == FILES
