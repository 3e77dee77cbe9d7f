"""Runs the npm package's own tests, on what `cargo xtask npm` built last."""

import subprocess

import pytest


@pytest.mark.parametrize("runtime", ["node20", "node24"])
def test_the_library(request, root, runtime):
    files = sorted(root.glob("hosts/node/test/*.test.js"))
    assert files
    subprocess.run([request.getfixturevalue(runtime), "--test", *files], check=True)
