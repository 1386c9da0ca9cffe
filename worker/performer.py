"""Playing a job's trials inside a child process."""

from pathlib import Path

from rollreel.episodes.episode import Episode
from rollreel.episodes.quota import Quota
from rollreel.errors import InputError
from rollreel.recording.ledger import Ledger
from rollreel.recording.recipes import no_replay
from rollreel.rollout.job_files import JobFiles
from rollreel.rollout.loading import policy_of
from rollreel.rollout.loop import Played, Stage
from rollreel.rollout.policies import Policy
from rollreel.rollout.replay import replays_exactly
from rollreel.rollout.seeding import seed_globals
from rollreel.worker.orders import Order, Trial


class Performer:
    """Plays one checkpoint. Quotas are left to replay, unless a first try at that fails."""

    def __init__(self, home: Path, folder: str, stage: Stage, order: Order) -> None:
        self._home, self._stage, self._loaded = home, stage, order
        self._replays: bool | None = None
        self._extremes: list[Episode] = []
        seed_globals(0)
        self._policy: Policy = policy_of(order.spec, order.checkpoint, stage.scene)
        if JobFiles(order.spec, order.checkpoint, folder).version != order.version:
            raise InputError("The job's files changed while they were being loaded. Try again.")

    def can_play(self, order: Order) -> bool:
        return (order.checkpoint, order.version) == (self._loaded.checkpoint, self._loaded.version)

    def perform(self, order: Order, trial: Trial) -> None:
        filming = order.spec.filming
        if not isinstance(filming, Quota):
            return self._stage.send(self._play(order, trial, film=filming == "all"))
        if self._replays is not False:
            played = self._play(order, trial, film=False)
            if self._replays is None and not played.episode.error:
                self._replays = replays_exactly(
                    played.episode.recipe, played.trace, self._stage.on_step
                )
            if self._replays is not False:
                return self._stage.send(played)
        return self._film_live(order, trial, filming)

    def _film_live(self, order: Order, trial: Trial, quota: Quota) -> None:
        """While there is room. The job's processes share the count, but not the extremes."""
        ledger = Ledger(self._home, order.job, quota)
        period = order.checkpoint.number, order.digests, order.replaced
        is_filmed = bool(quota.best or quota.worst) or ledger.attempt(period)
        played = self._play(order, trial, film=is_filmed)
        episode = played.episode
        vars(episode).update(recipe=None, **no_replay("the same seed and actions play differently"))
        self._extremes = quota.extremes([*self._extremes, episode])
        is_kept = is_filmed and bool(ledger.claim(period, episode) or episode in self._extremes)
        self._stage.send(played, with_footage=is_kept)

    def _play(self, order: Order, trial: Trial, *, film: bool) -> Played:
        blank = order.blank_episode(trial)
        return self._stage.play(blank, self._policy, film=film, options=trial.options)
