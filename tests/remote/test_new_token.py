import os
import subprocess
import sys

import pytest

from rollreel.library.access.accounts import get_account
from rollreel.library.access.credentials import create_token, list_tokens, revoke_token
from rollreel.library.runs import list_run_names

TRAINER = """
import sys, gymnasium as gym, rollreel
with rollreel.RecordEpisodes(gym.make("CartPole-v1"), run=sys.argv[1], film="none") as env:
    env.reset()
    env.step(0)
    env.reset()
    sys.stdin.read()
"""


@pytest.mark.slow
def test_a_revoked_token_does_not_hold_up_a_new_one_in_the_same_folder(server):
    revoke_token(server, list_tokens(server)[0].id)
    token = create_token(server, get_account(server, "trainer"), "new")
    command = [sys.executable, "-c", TRAINER]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "old"], **pipes) as old:
        assert any("refuses ROLLREEL_TOKEN" in line for line in old.stderr)
        env = os.environ | {"ROLLREEL_TOKEN": token}
        new = subprocess.run([*command, "new"], env=env, input="", capture_output=True, text=True)
        assert (new.returncode, new.stderr) == (0, "")
        assert "new" in list_run_names(server).values()
        old.communicate()
