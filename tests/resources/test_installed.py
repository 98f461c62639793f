import pytest

from gpuprov.resources.envs.compare import check_env
from gpuprov.resources.profiles.probe import LoadedProfile
from gpuprov.resources.root.probe import PublishedEnv

BUILT = PublishedEnv(1, "v1", "stamp", ("PyTorch/2.1",))
HELD = PublishedEnv(1, "v1", "stamp", ("PyTorch/2.1",), held_at=("v1",))
SAME, BUMPED = LoadedProfile(("PyTorch/2.1",), "stamp"), LoadedProfile(("PyTorch/2.2",), "other")


@pytest.mark.parametrize(
    ("spec", "published", "profile", "edits", "outcome"),
    [
        ("v1", BUILT, SAME, [], None),
        ("v1", BUILT, None, [], None),
        ("v1", None, SAME, [], ("error", True)),
        (None, BUILT, SAME, [], ("warning", True)),
        ("v2", BUILT, SAME, [], ("warning", True)),
        ("v1", BUILT, BUMPED, [], ("warning", True)),
        ("v1", BUILT, SAME, ["bin/x"], ("error", True)),
        ("v1", HELD, BUMPED, [], ("info", False)),
        ("v1", HELD, BUMPED, ["bin/x"], ("error", False)),
        ("v2", HELD, BUMPED, [], ("warning", True)),
    ],
)
def test_when_an_env_is_built_again(spec, published, profile, edits, outcome):
    finding = check_env("n", "ml_rome", spec, published, profile, edits)
    assert (finding and (finding.severity, finding.mendable)) == outcome
