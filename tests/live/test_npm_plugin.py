"""The packed tarball, inside the real Pi and OpenCode."""

import pytest

import checks
from harnesses import OpenCodeV1, OpenCodeV2, Pi


@pytest.fixture(params=[Pi, OpenCodeV1, OpenCodeV2])
def harness(request, tmp_path, tools, node24, tarball):
    with request.param(tmp_path, tools, node24, tarball) as harness:
        yield harness


def test_repeats_are_shortened_across_a_restart(harness):
    checks.repeats_are_shortened(harness)


def test_cut_output_is_recalled_after_a_restart(harness):
    checks.cut_output_is_recalled_after_a_restart(harness)
