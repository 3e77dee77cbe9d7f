"""Installs the packages in target/dist as a user would, and finds the runtimes that run them.

`cargo xtask test` builds the packages and installs the runtimes first.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TOOLS = Path(os.environ.get("JEV_TOOLS") or CACHE / "jev-wasm")


def only(folder, pattern):
    found = list(folder.glob(pattern))
    if len(found) != 1:
        pytest.fail(f"expected one {folder / pattern}, found {len(found)}; run `cargo xtask test`")
    return found[0]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def target():
    return TARGET


@pytest.fixture(scope="session")
def tools():
    """Where the xtask installs what tests need."""
    return TOOLS


@pytest.fixture(scope="session")
def rogue():
    """A stage that misbehaves as its `act` setting says."""
    return ROOT / "tests/fixtures/rogue.wasm"


@pytest.fixture(scope="session")
def cli():
    return only(TARGET / "dist", "jev-wasm")


@pytest.fixture(scope="session")
def wheel():
    return only(TARGET / "dist", "*.whl")


@pytest.fixture(scope="session")
def tarball():
    return only(TARGET / "dist", "*.tgz")


@pytest.fixture(scope="session")
def node20():
    node = os.environ.get("JEV_NODE_20") or shutil.which("node")
    version = subprocess.check_output([node, "--version"], text=True)
    assert version.startswith("v20."), f"{node} is {version}; set JEV_NODE_20, or run `cargo xtask test`"
    return Path(node)


@pytest.fixture(scope="session")
def node24():
    return only(TOOLS, "node-24.16/bin/node")


@pytest.fixture(scope="session")
def bun():
    return only(TOOLS, "bun/node_modules/@oven/*/bin/bun")


@pytest.fixture(scope="session")
def wheel_python(wheel, tmp_path_factory):
    """The interpreter of a fresh virtual environment that holds the wheel and nothing else."""
    venv = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)
    return venv / "bin/python"


@pytest.fixture(scope="session")
def jev_wasm(wheel_python):
    """The installed module, imported here."""
    sys.path.append(str(only(wheel_python.parent.parent, "lib/python*/site-packages")))
    import jev_wasm

    return jev_wasm


@pytest.fixture(scope="session")
def npm_project(tarball, node24, tmp_path_factory):
    """A folder in which `import "jev-wasm"` finds the installed tarball, with `stream.mjs` in it."""
    project = tmp_path_factory.mktemp("npm")
    (project / "package.json").write_text('{"private": true, "type": "module"}')
    path = f"{node24.parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "npm_config_cache": str(project / ".npm")}
    install = ["npm", "install", "--offline", "--no-audit", "--no-fund", "--loglevel=error", tarball]
    subprocess.run(install, cwd=project, env=environment, check=True)
    shutil.copy(ROOT / "tests/hosts/drivers/stream.mjs", project)
    return project


@pytest.fixture(scope="session")
def new_home(tmp_path_factory):
    """Makes an empty jev-wasm home. All runs share one folder of compiled stages, to save time."""
    compiled = TARGET / "compiled"
    compiled.mkdir(exist_ok=True)

    def make(config=None):
        home = tmp_path_factory.mktemp("home")
        (home / "cache").symlink_to(compiled)
        if config:
            (home / "config.toml").write_text(config)
        return home

    return make


@pytest.fixture(autouse=True)
def home(new_home, monkeypatch):
    """This test's JEV_WASM_HOME, so that none touches the user's."""
    home = new_home()
    monkeypatch.setenv("JEV_WASM_HOME", str(home))
    monkeypatch.setenv("JEV_BUS_HOME", str(home / "bus"))
    # Without the developer's consent, no test can reach a real evaluator.
    for name in [name for name in os.environ if name.startswith("JEV_PRUNE_")]:
        monkeypatch.delenv(name)
    return home
