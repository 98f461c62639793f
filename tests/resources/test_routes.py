import pytest

from gpuprov.resources.root.probe import Installed, InstalledEnv, PublishedEnv
from gpuprov.resources.root.routes import Routes

BUILT = InstalledEnv(PublishedEnv(1, "spec", None, ()))
ROOT = Installed(
    labels={"train_rome": BUILT, "infer_rome": BUILT, "train_milan": BUILT},
    default_env="train",
    arch_of={"a": "rome", "b": "rome", "c": "milan"},
)
MOVED = {"rome": ["a"], "milan": ["b", "c"]}
OFFERED = list(ROOT.labels)


@pytest.mark.parametrize(
    ("routes", "awaited"),
    [
        (Routes(["train", "infer"], MOVED, [*OFFERED, "infer_milan"]), ["infer_milan"]),
        (Routes(["train", "infer"], MOVED, OFFERED), []),
        (Routes(["infer", "train"], MOVED), []),
        (Routes(["train"], {"rome": ["a", "b"], "new": ["d"]}, ["train_rome", "train_new"]), []),
    ],
    ids=["a moved node", "not offered there", "no site says what will be built", "a new node"],
)
def test_a_switch_waits_only_for_what_will_be_built_and_replaces_something(routes, awaited):
    assert routes.awaited(ROOT) == awaited
