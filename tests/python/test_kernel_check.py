"""`weft kernel check`, and the CMake function that runs it."""

import subprocess

from binding import ROOT
from command import WEFT, weft

GOOD = """template <typename T, int N>
kernel void fill(device T* out [[buffer(0)]], uint i [[thread_position_in_grid]]) {
  out[i] = N;
}
"""
BAD = GOOD.replace("= N", "= M")


def test_a_library_is_checked_with_its_template_arguments(tmp_path):
    path = tmp_path / "my kernels.metal"
    path.write_text(GOOD)
    assert weft("kernel", "check", path, "--template", "N=2") == ""
    assert "N is missing" in weft("kernel", "check", path, status=1)
    assert "NAME=INTEGER" in weft("kernel", "check", path, "--template", "N", status=2)
    path.write_text(BAD)
    assert f"\n{path}:3:12: " in weft("kernel", "check", path, "--template", "N=2", status=1)
    path.write_text(GOOD, encoding="utf-16")
    assert "not text" in weft("kernel", "check", path, status=1)
    assert "No such file" in weft("kernel", "check", tmp_path / "absent", status=1)


def test_a_body_is_checked_against_its_buffers(tmp_path):
    path = tmp_path / "body"
    path.write_text("y[0] = x[0];\ny[1] = bias[0];")
    words = ["kernel", "check", path, "--input", "x:float16", "--scalar", "bias"]
    assert "needs an --output" in weft(*words, status=2)
    assert f"{path}:2:" in weft(*words, "--output", "y", status=1)
    assert "called half" in weft(*words, "--output", "y:half", status=2)


def test_a_mistake_fails_a_cmake_build(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(user NONE)
        add_executable(weft::cli IMPORTED)
        set_target_properties(weft::cli PROPERTIES IMPORTED_LOCATION "{WEFT}")
        include("{ROOT}/cmake/weftKernels.cmake")
        add_custom_target(app ALL)
        weft_check_kernels(app FILES "a b.metal" OPTIONS --template N=2)
    """)

    def build(source):
        (tmp_path / "a b.metal").write_text(source)
        subprocess.run(["cmake", "-B", "out"], cwd=tmp_path, check=True, capture_output=True)
        return subprocess.run(["cmake", "--build", "out"], cwd=tmp_path, capture_output=True)

    assert build(GOOD).returncode == 0
    failed = build(BAD)
    assert failed.returncode != 0
    assert b"a b.metal:3:" in failed.stdout + failed.stderr
