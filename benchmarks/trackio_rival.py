"""Trackio, in a virtual environment of its own, showing the same clips on loopback."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import install_rival, running

from tests.support.postgres import free_port

VERSION = "0.47.0"
LOG = """
import json, sys, trackio
trackio.init(project="lander", name="a")
for path, outcome, value in json.load(sys.stdin):
    trackio.log({"video": trackio.Video(path, caption=outcome), "return": value})
trackio.finish()
"""
SHOW = """
import trackio
trackio.show("lander", host="127.0.0.1", server_port={port}, share=False, open_browser=False)
"""


@contextlib.contextmanager
def showing(clips: list[tuple[str, str, float]], folder: Path) -> Iterator[str]:
    """The address of its media page. A clip is a path, an outcome and a return."""
    python = install_rival("trackio", VERSION)
    private = {
        "TRACKIO_DIR": str(folder / "trackio"),
        "HF_HOME": str(folder / "hub"),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "GRADIO_ANALYTICS_ENABLED": "False",
        "DO_NOT_TRACK": "1",
    }
    # With none of the user's settings, it has no account and no server to send to.
    alone = ["env", "-i", f"PATH={python.parent}", f"HOME={folder}"]
    python = [*alone, *map("=".join, private.items()), python, "-u", "-c"]
    clips_text = json.dumps(clips).encode()
    subprocess.run(
        [*python, LOG], input=clips_text, cwd=folder, stdout=subprocess.DEVNULL, check=True
    )
    port = free_port()
    with running(*python, SHOW.format(port=port), folder=folder) as server:
        if not any("launched" in line for line in server.stdout):
            raise SystemExit("Trackio did not start.")
        yield f"http://127.0.0.1:{port}/media?project=lander"
