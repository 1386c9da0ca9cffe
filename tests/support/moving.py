"""Moving a served library to Postgres and S3, as its operator would."""

import os
import re
import subprocess

import httpx

from tests.support.commands import rollreel, started


def check_that_a_backup_moves(address, postgres, s3):
    before = read_site(address)
    rollreel("backup", "moved.zip")
    new = {"ROLLREEL_HOME": "moved", "ROLLREEL_DATABASE_URL": postgres.new_database()}
    env = os.environ | new | s3.new_media()
    rollreel("restore", "moved.zip", env=env)
    assert "clean" in rollreel("check", "--grace", "0s", env=env).stdout
    with started("serve", "--port", 0, "--no-worker", env=env, stdout=subprocess.PIPE) as server:
        after = read_site(server.stdout.readline().strip())
    for link, content in before.items():
        assert after[link] == content, link


def read_site(address):
    """Every episode's row, every report, and all about each episode that is cited or noted."""
    site = {}

    def read(link):
        answer = client.get(link).raise_for_status()
        site[link] = answer.content.replace(address.encode(), b"")
        return answer

    with httpx.Client(base_url=address, timeout=120) as client:
        episodes = read("/api/episodes?limit=1000").json()["episodes"]
        reports = [f"/reports/{each['id']}" for each in read("/api/reports").json()["reports"]]
        pages = "".join(read(link).text + read(f"/api{link}").text for link in reports)
        cited = set(re.findall(r"/e/([a-z2-7]{12})", pages))
        noted = {each["id"] for each in episodes if each["note_count"]}
        assert cited
        assert noted
        for each in episodes:
            if each["id"] in cited | noted:
                read(f"/e/{each['id']}")
                for part in "notes", "trace", *(("video.mp4", "poster") if each["views"] else ()):
                    read(f"/api/episodes/{each['id']}/{part}")
    return site
