import pytest

pytest.register_assert_rewrite("runner")


@pytest.fixture
def hosts(request):
    """`hosts.run(host, snapshots, **options)`, and `hosts.everywhere(snapshots, **options)`."""
    from runner import Runner

    return Runner(request.getfixturevalue)
