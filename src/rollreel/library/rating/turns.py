"""What a rater is shown next. Nothing that leaves here for a rater tells which episode it is."""

from dataclasses import dataclass, replace

from rollreel.analysis.ratings import Side
from rollreel.core.episode import View, derive_id
from rollreel.errors import NotFoundError
from rollreel.library.episodes import get_episodes, media_key
from rollreel.library.jobs import request_replays
from rollreel.library.library import Library
from rollreel.library.rating.reviews import (
    Item,
    Review,
    find_showable,
    get_review,
    read_item,
    read_review,
)
from rollreel.library.records import EpisodeRecord, assignment

GONE = "This video is gone: its episode was deleted, or could not be filmed."


@dataclass(frozen=True)
class BlindVideo:
    token: str
    view: View | None
    """None until it is filmed."""


@dataclass(frozen=True, kw_only=True)
class RatersTurn:
    review: Review
    total: int
    """What this rater has answered and has left. It falls as others complete items."""
    place: int
    previous: str | None
    item: str | None = None
    """None when the rater is done."""
    videos: tuple[BlindVideo, ...] = ()
    """Left and right, or each view of one episode. Empty if one of them is gone."""
    assignments: tuple[str, ...] = ()
    """What was asked of the agents. Not by side, since each run may have its own wording."""
    shares_steps: bool = True
    """Whether a step takes as long in each video. If not, they keep to their own times."""
    options: dict[str, str | None] | None = None
    """The rater's own earlier answer."""

    @property
    def is_filming(self) -> bool:
        return any(each.view is None for each in self.videos)


def find_turn(
    library: Library, review_id: str, rater: str, item_id: str = "", after: str = ""
) -> RatersTurn:
    """The item that is named, the one `after` another, or else the first without an answer."""
    review, items = get_review(library, review_id)
    showable = find_showable(library, items)
    own = {item.id: answer for item in items if (answer := item.answer_of(rater))}
    waiting = [item.id for item in list_waiting(review, items, rater) if item.id in showable]
    # An order for each rater spreads them over the items, and evens out tiredness.
    waiting.sort(key=lambda id: (showable[id] != {"ready"}, derive_id(id, rater.casefold())))
    by_id, named = {item.id: item for item in items}, item_id or after
    if named and named not in by_id:
        raise NotFoundError(f"This review has no item {named[:60]!r}.")
    answered = sorted(own, key=lambda id: (own[id].created_at, id))
    order = list(dict.fromkeys([*answered, *filter(None, [named]), *waiting]))
    at = order.index(named) + (not item_id) if named else len(answered)
    previous = order[at - 1] if at else None
    turn = RatersTurn(review=review, total=len(order), place=at + 1, previous=previous)
    if at == len(order):
        return turn
    item = by_id[order[at]]
    turn = replace(turn, item=item.id, options=_as_seen(item, rater))
    records = get_episodes(library, [each.id for each in item.episodes])
    if item.id not in showable or len(records) < len(item.episodes):
        return turn
    return replace(
        turn,
        videos=_list_videos(library, item, records, rater),
        assignments=tuple(sorted(set(filter(None, map(assignment, records))))),
        shares_steps=len(records) == 1
        or all(each.length and each.env and each.env == records[0].env for each in records),
    )


def list_waiting(review: Review, items: list[Item], rater: str) -> list[Item]:
    return [item for item in items if not (review.is_final(item) or item.answer_of(rater))]


def find_left(item: Item, rater: str) -> Side:
    """At random for each rater, and the same each time. The episodes' ids are the secret."""
    first, second = (derive_id(item.id, each.id, rater.casefold()) for each in item.episodes)
    return "a" if first < second else "b"


def name_choices(item: Item, rater: str) -> dict[str, str]:
    """The option that each of a rater's choices stands for."""
    left = find_left(item, rater)
    return {"left": left, "tie": "tie", "right": "b" if left == "a" else "a"}


def find_video(library: Library, review_id: str, item_id: str, token: str) -> str | None:
    """Its key in the media. None while it waits to be filmed."""
    with library.database.read() as connection:
        item = read_item(connection, read_review(connection, review_id), item_id)
    for record in get_episodes(library, [each.id for each in item.episodes]):
        for view in (None, *record.views):
            if token == _token(item, record, view) and record.views:
                return media_key(library, record.id, "video", view)
            if token == _token(item, record, view) and record.video.state == "rendering":
                return None
    raise NotFoundError(GONE)


def _list_videos(
    library: Library, item: Item, records: list[EpisodeRecord], rater: str
) -> tuple[BlindVideo, ...]:
    for record in records:
        if not record.views:
            request_replays(library, [record.id])  # alone, it goes before the rest
    if len(records) == 1:
        shown = [(records[0], view) for view in (None, *list(records[0].views)[1:])]
    else:
        shared = next((view for view in records[0].views if view in records[1].views), None)
        shown = [(record, shared) for record in records]
        shown = shown if find_left(item, rater) == "a" else shown[::-1]
    return tuple(
        BlindVideo(
            _token(item, record, view),
            record.views[view] if view else next(iter(record.views.values()), None),
        )
        for record, view in shown
    )


def _as_seen(item: Item, rater: str) -> dict[str, str | None] | None:
    if not (answer := item.answer_of(rater)):
        return None
    if not answer.on_left:
        return answer.options
    choices = {option: choice for choice, option in name_choices(item, rater).items()}
    return {name: option and choices[option] for name, option in answer.options.items()}


def _token(item: Item, record: EpisodeRecord, view: str | None) -> str:
    return derive_id(item.id, record.id, view)
