"""The keeper that sends trainers' episodes to a server; see episodes/keeping.py."""

import functools

from rollreel.episodes.keeping import keep
from rollreel.episodes.spool import Spool
from rollreel.remote.client import Client
from rollreel.remote.sending import send_spool
from rollreel.settings import Settings


def main() -> None:
    settings = Settings.from_env()
    spool, open_client = Spool(settings.recording_home), functools.cache(lambda: Client(settings))
    keep(settings, lambda: send_spool(open_client(), spool))


if __name__ == "__main__":
    main()
