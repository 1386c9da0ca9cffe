import pytest

from rollreel.errors import NotFoundError
from rollreel.library.episodes import (
    get_episode,
    has_success,
    nearest_success,
    same_seed_by_checkpoint,
)
from tests.support.stock import episode, stock

pytestmark = pytest.mark.usefixtures("each_database")


def test_the_same_seed_is_spread_over_the_checkpoints(library):
    own = stock(library, [episode(seed=1, checkpoint=at) for at in range(17)])
    strangers = [{"seed": 2}, {"run": "b"}, {"env": "Other-v0"}, {"params": {"wind": 1}}]
    stock(library, [episode(**{"seed": 1, "checkpoint": 99} | each) for each in strangers])
    found = same_seed_by_checkpoint(library, get_episode(library, own[15].id))
    assert found == [own[at].id for at in (0, 2, 4, 6, 8, 10, 12, 15, 16)]


def test_the_nearest_success(library):
    facts = {"seed": 1, "checkpoint": 5, "return_": 0.0}
    (stored,) = stock(library, [episode(outcome="failure", **facts)])
    failure = get_episode(library, stored.id)
    assert not has_success(library, failure)
    with pytest.raises(NotFoundError, match="no other success"):
        nearest_success(library, failure)
    ever_nearer = [
        {"params": {"wind": 1}},
        {"seed": None, "checkpoint": None},
        {"seed": 2, "checkpoint": 9},
        {"seed": 2, "return_": 50.0},
        {"seed": 2, "return_": 10.0},
        {"checkpoint": 9},
    ]
    ids = []
    for change in ever_nearer:
        ids += [each.id for each in stock(library, [episode(outcome="success", **facts | change)])]
        stock(library, [episode(outcome="success", **facts | ever_nearer[0])] if ids[1:] else [])
        assert nearest_success(library, failure) == ids[-1]
    assert has_success(library, failure)
