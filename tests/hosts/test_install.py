"""Each way to install runs the main job, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from runner import DRIVERS
from samples import rereading


def assert_shortens(command, folder):
    snapshot = {**rereading(), "cold": True}
    sent = json.loads(subprocess.check_output(command, cwd=folder, input=json.dumps(snapshot).encode()))[
        "messages"
    ]
    assert sent[:6] == snapshot["messages"][:6]
    assert "glaze.py" in sent[6]["content"]
    assert len(sent[6]["content"]) < len(snapshot["messages"][6]["content"]) / 4


@pytest.fixture(scope="module")
def repository(root, tmp_path_factory):
    """The URL of a repository of what the checkout holds now, less what git ignores."""
    folder = tmp_path_factory.mktemp(f"jev-install-test-{os.getpid()}-")
    git = ["git", "--git-dir", folder / ".git", "--work-tree", root]
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    subprocess.run([*git, "add", "--all"], cwd=root, check=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, *identity, "commit", "--quiet", "--message=test"], cwd=root, check=True)
    yield folder.as_uri()
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for clone in cargo_home.glob(f"git/*/{folder.name}-*"):
        shutil.rmtree(clone)


@pytest.fixture(scope="module")
def quick_cargo(root, target, tmp_path_factory):
    """A cargo config and an environment that reuse the checkout's build of wasmtime.

    What must be built again is built unoptimised. That is quick, and cargo files it under other names,
    so it never stands in for the checkout's own. It goes afterwards, because cargo would take it for
    fresh in the next run: it does not look at the dates of the sources that it cloned.
    """
    scratch = tmp_path_factory.mktemp("cargo")
    config = scratch / ".cargo/config.toml"
    config.parent.mkdir()
    rebuilt = re.findall(r'^name = "(jev-.*|pyo3|pyo3-ffi)"', (root / "Cargo.lock").read_text(), re.MULTILINE)
    config.write_text("".join(f"[profile.release.package.{name}]\nopt-level = 0\n" for name in rebuilt))
    # pip builds under TMPDIR, which is how its cargo finds the config.
    folders = {"CARGO_BUILD_BUILD_DIR": target, "CARGO_TARGET_DIR": scratch / "target", "TMPDIR": scratch}

    def artifacts():
        return {path for name in ("jev", "lib_native") for path in target.glob(f"release/*/*{name}*")}

    before = artifacts()
    yield config, {**os.environ, **{name: str(folder) for name, folder in folders.items()}}
    for path in artifacts() - before:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def test_npm_install_of_the_tarball(npm_project, node20):
    assert_shortens([node20, "stream.mjs", "{}"], npm_project)


def test_pip_install_of_the_wheel(wheel_python, tmp_path):
    assert_shortens([wheel_python, shutil.copy(DRIVERS / "stream.py", tmp_path), "{}"], tmp_path)


def test_pip_install_from_git(repository, quick_cargo, tmp_path):
    _, environment = quick_cargo
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    subprocess.run(
        [*pip, "install", f"git+{repository}#subdirectory=hosts/python"], env=environment, check=True
    )
    assert_shortens([python, shutil.copy(DRIVERS / "stream.py", tmp_path), "{}"], tmp_path)
    assert_shortens([python.with_name("jev-wasm"), "run", "-"], tmp_path)


def test_cargo_install_from_git(repository, quick_cargo, tmp_path):
    config, environment = quick_cargo
    install = ["cargo", "install", "--locked", "--git", repository, "jev-wasm", "--root", tmp_path]
    subprocess.run([*install, "--config", config], cwd=tmp_path, env=environment, check=True)
    assert_shortens([tmp_path / "bin/jev-wasm", "run", "-"], tmp_path)
