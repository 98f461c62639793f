import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuprov.workflows.burn_in.pairs import PairResult, PairSearch


def searched(count, slow=(), dead=(), busy=()):
    def result(pair):
        members = set(map(int, pair))
        if members & set(busy):
            return PairResult(pair, not_run="busy")
        if members & set(dead):
            return PairResult(pair, failure="it hung")
        return PairResult(pair, 49 if members & set(slow) else 88)

    search = PairSearch(list(map(str, range(count))), lambda node, value: value < 70)
    while pairs := search.next_round():
        members = [node for pair in pairs for node in pair]
        assert len(members) == len(set(members))
        search.record(list(map(result, pairs)))
    return search


def named(search):
    return {
        int(node)
        for node in search.nodes
        if not search.is_good(node) and search.has_met_a_good_node(node)
        if len(search.tries(node)) > 1
    }


@pytest.mark.parametrize("count", [4, 8, 64, 1024])
def test_one_round_clears_a_healthy_fleet_and_two_name_a_bad_node(count):
    assert searched(count).rounds == 1
    for search in (searched(count, slow=[3]), searched(count, dead=[3])):
        assert (named(search), search.rounds) == ({3}, 2)


@given(st.data())
def test_exactly_the_bad_nodes_are_named_while_three_in_four_are_good(data):
    count = data.draw(st.integers(4, 41))
    bad = data.draw(st.lists(st.integers(0, count - 1), max_size=count // 4, unique=True))
    search = searched(count, slow=bad[::2], dead=bad[1::2])
    assert named(search) == set(bad)
    assert all(search.is_good(node) for node in search.nodes if int(node) not in bad)


@pytest.mark.parametrize("bad", range(3))
def test_three_nodes_are_enough_to_name_a_dead_one(bad):
    assert named(searched(3, dead=[bad])) == {bad}


def test_of_two_nodes_neither_is_singled_out():
    search = searched(2, dead=[0])
    assert (named(search), len(search.tries("1"))) == (set(), 2)


def test_a_busy_node_is_not_named_and_does_not_hold_up_its_partner():
    search = searched(8, busy=[2])
    assert (named(search), search.tries("2"), search.is_good("3")) == (set(), [], True)
