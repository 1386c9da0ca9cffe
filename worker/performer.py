"""Playing a job's trials inside a child process."""

from pathlib import Path

from rollreel.episodes.episode import Episode
from rollreel.episodes.quota import Quota
from rollreel.recording.ledger import Ledger
from rollreel.recording.recipes import no_replay
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.loading import policy_of
from rollreel.rollout.loop import Played, Stage
from rollreel.rollout.policies import Policy
from rollreel.rollout.replay import replays_exactly
from rollreel.rollout.seeding import seed_globals
from rollreel.worker.orders import Order, Trial


class Performer:
    """Plays one checkpoint. Quotas are left to replay, unless a first try at that fails."""

    def __init__(self, home: Path, stage: Stage, order: Order) -> None:
        self.checkpoint: Checkpoint = order.checkpoint
        self._home, self._stage, self._order = home, stage, order
        self._replays: bool | None = None
        self._extremes: list[Episode] = []
        seed_globals(0)
        self._policy: Policy = policy_of(order.spec, order.checkpoint, stage.scene)
        order.checkpoint.check_unchanged()

    def perform(self, trial: Trial) -> None:
        filming = self._order.spec.filming
        if not isinstance(filming, Quota):
            return self._stage.send(self._play(trial, film=filming == "all"))
        if self._replays is not False:
            played = self._play(trial, film=False)
            if self._replays is None and not played.episode.error:
                self._replays = replays_exactly(
                    played.episode.recipe, played.trace, self._stage.on_step
                )
            if self._replays is not False:
                return self._stage.send(played)
        return self._film_live(trial, filming)

    def _film_live(self, trial: Trial, quota: Quota) -> None:
        """While there is room. The job's processes share the count, but not the extremes."""
        ledger, period = Ledger(self._home, self._order.job, quota), self.checkpoint.number
        is_filmed = bool(quota.best or quota.worst) or ledger.attempt(period)
        played = self._play(trial, film=is_filmed)
        episode = played.episode
        vars(episode).update(recipe=None, **no_replay("the same seed and actions play differently"))
        self._extremes = quota.extremes([*self._extremes, episode])
        is_kept = is_filmed and bool(ledger.claim(period, episode) or episode in self._extremes)
        self._stage.send(played, with_footage=is_kept)

    def _play(self, trial: Trial, *, film: bool) -> Played:
        blank = self._order.blank_episode(trial)
        return self._stage.play(blank, self._policy, film=film, options=trial.options)
