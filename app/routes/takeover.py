"""Branches and rescues. A request picks a policy that a job has evaluated, and names no code."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Request, Response
from pydantic import Field

from rollreel import limits
from rollreel.app.links import Links
from rollreel.app.routes import Body, Router, TheLibrary
from rollreel.app.templating import render
from rollreel.errors import InputError, NotFoundError
from rollreel.library import takeovers
from rollreel.library.episodes import get_episode
from rollreel.library.job_reports import explain_wait
from rollreel.library.jobs import get_job, list_open
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.library.takeovers import Rescue

api = Router("/api/episodes/{id}", read="viewer", write="member", tag="jobs")
pages = Router(read="viewer")


class RescueRequest(Body):
    policy: Annotated[
        str, Field(alias="with", max_length=2 * limits.MAX_NAME_LENGTH, examples=["ppo@600000"])
    ]


class BranchRequest(RescueRequest):
    step: Annotated[int, Field(ge=0, le=limits.MAX_STEPS)]


@dataclass(frozen=True)
class TakeoverReceipt:
    job: str


@dataclass(frozen=True)
class Takeovers:
    """`policies` are the values that `with` takes, and `obstacle` is why none can take over."""

    policies: list[str]
    obstacle: str | None
    branches: list[EpisodeRecord]
    rescues: list[Rescue]


@api.get("/takeovers")
def list_takeovers(library: TheLibrary, id: str) -> Takeovers:
    """Who can take over in this episode, its latest branches, and its rescues."""
    why = describe_why(library, get_episode(library, id))
    names = [offer.name for offer in why["offers"]]
    return Takeovers(names, why["obstacle"], why["branches"], why["rescues"])


@api.post("/branch")
def branch(library: TheLibrary, id: str, body: BranchRequest) -> TakeoverReceipt:
    """Have a worker let a policy go on from a step."""
    return _queue(library, id, body.step, body.policy)


@api.post("/rescue")
def rescue(library: TheLibrary, id: str, body: RescueRequest) -> TakeoverReceipt:
    """Have a worker try that along the whole episode, without filming."""
    return _queue(library, id, None, body.policy)


def _queue(library: Library, id: str, step: int | None, policy: str) -> TakeoverReceipt:
    episode = get_episode(library, id)
    takeovers.check_takeover(library, episode, step)
    offer = takeovers.find_offer(library, episode, policy)
    request = takeovers.request_offer(episode, step, offer)
    return TakeoverReceipt(takeovers.queue_takeover(library, request, offer.job.runtime).id)


@pages.get("/e/{id}/why")
def why(request: Request, library: TheLibrary, id: str, job: str = "") -> Response:
    """What the page polls while a job takes over."""
    episode = get_episode(library, id)
    asked = get_job(library, job) if job else None  # first, so that its results are there
    context = describe_why(library, episode, request.query_params.get("with"))
    if asked and asked.kind == "takeover":
        context |= {"job": asked, "waiting_for": explain_wait(library, asked)}
        if made := takeovers.find_branch(library, asked):
            pair = [("e", id), ("e", made), ("step", str(asked.spec["step"]))]
            context["result"] = Links(request)("/compare", pair)
    return render(request, "episode/why_parts.html", episode=episode, why=context)


def describe_why(
    library: Library, episode: EpisodeRecord, wanted: str | None = None
) -> dict[str, Any]:
    obstacle = takeovers.explain_obstacle(library, episode)
    offers = [] if obstacle else takeovers.list_offers(library, episode)
    rescues = takeovers.list_rescues(library, episode.id)
    chosen, mistake = rescues[0].policy if rescues else None, None
    if wanted and not obstacle:
        try:
            offer = takeovers.find_offer(library, episode, wanted)
            chosen = offer.name
            offers += [] if any(each.name == chosen for each in offers) else [offer]
        except (InputError, NotFoundError) as error:
            mistake = str(error)
    if all(each.name != chosen for each in offers):
        chosen = _suggest(episode, offers)
    is_asked = (job for job in list_open(library) if job.spec.get("episode") == episode.id)
    job = next(is_asked, None)
    return {
        "obstacle": obstacle,
        "offers": offers,
        "chosen": chosen,
        "mistake": mistake,
        "rescues": rescues,
        "shown": next((e for e in rescues if e.policy == chosen), rescues[0] if rescues else None),
        "turning_point": takeovers.list_turning_point,
        "branches": takeovers.list_branches(library, episode.id),
        "job": job,
        "waiting_for": job and explain_wait(library, job),
        "result": None,
    }


def _suggest(episode: EpisodeRecord, offers: list[takeovers.Offer]) -> str | None:
    """Another than its own: the last checkpoint of its run, or else of any."""
    others = [e for e in offers if (e.job.run, e.checkpoint) != (episode.run, episode.checkpoint)]
    likely = [each for each in others if each.job.run == episode.run] or others or offers
    return likely[-1].name if likely else None
