import gevent
import pytest

from gpuprov.concurrency import Turns, in_parallel


class Queue:
    def __init__(self, room, lag=0):
        self.room, self.lag, self.refusals = room, lag, 0
        self.turns = Turns(lambda error: isinstance(error, OverflowError))
        self.turns.pause_seconds = 0.001

    def run(self, item):
        return self.turns.take(lambda: self._job(item))

    def _job(self, item):
        gevent.sleep(0.001)
        if not self.room:
            self.refusals += 1
            raise OverflowError
        self.room -= 1
        gevent.sleep(0.05)
        gevent.spawn_later(self.lag, self._release) if self.lag else self._release()
        return 1 / item

    def _release(self):
        self.room += 1


@pytest.mark.parametrize("lag", [0, 0.02])
@pytest.mark.parametrize("room", [1, 3])
def test_every_call_gets_its_turn(room, lag):
    items = range(1, 8)
    assert in_parallel(Queue(room, lag).run, items) == [1 / item for item in items]


def test_a_call_is_not_repeated_while_the_one_before_it_runs():
    queue = Queue(1)
    in_parallel(queue.run, [1, 2])
    assert queue.refusals == 1


def outcome(queue, item):
    try:
        return queue.run(item)
    except ArithmeticError as error:
        return type(error)


def test_a_failure_is_passed_on_and_frees_its_turn():
    queue = Queue(1)
    assert in_parallel(lambda item: outcome(queue, item), [0, 1]) == [ZeroDivisionError, 1]


def test_all_fail_if_none_is_ever_taken():
    queue = Queue(0)
    assert in_parallel(lambda item: outcome(queue, item), range(9)) == [OverflowError] * 9
