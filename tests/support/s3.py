"""A real, throwaway S3 server: SeaweedFS on free loopback ports, with keys of its own.

It is two processes. The one that is killed holds the S3 gateway and all the data. The master, which
only hands out places, stays up because it refuses writes for 15 seconds after each start.
"""

import json
import secrets
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from scripts.tools import find_seaweedfs
from tests.support.postgres import free_port
from tests.support.programs import need

BUCKET = "rollreel"
PARTS = ("master", "volume", "filer", "s3")
PRIVATE = {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}


class S3Server:
    def __init__(self) -> None:
        self.access_key, self.secret_key = secrets.token_hex(10), secrets.token_hex(20)

    def start(self) -> None:
        self.program = need("SeaweedFS", find_seaweedfs())
        self.folder = Path(tempfile.mkdtemp(prefix="rollreel-s3-"))
        names = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
        ports = set()
        while len(ports) < len(names):
            ports.add(free_port())
        self.ports = dict(zip(names, ports, strict=True))
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        keys = {"accessKey": self.access_key, "secretKey": self.secret_key}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        master = {"master.peers": "none", "master.volumeSizeLimitMB": 256, "volume": "false"}
        self.master = self._run("master", master)
        self.resume()

    def stop(self) -> None:
        """Stop the server and delete its data."""
        for process in self.process, self.master:
            process.kill()
            process.wait()
        shutil.rmtree(self.folder)
        for part in PARTS:  # no option moves these
            port = self.ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def resume(self) -> None:
        """Come back on the same ports with the same data."""
        master = f"127.0.0.1:{self.ports['master.port']}.{self.ports['master.port.grpc']}"
        options = {
            "master": "false",
            "master.peers": master,
            "volume.max": 50,
            "volume.minFreeSpace": "0",
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        self.process = self._run("data", options)
        self._wait_until_it_stores()

    def restart(self) -> None:
        self.kill()
        self.resume()

    def new_media(self) -> dict[str, str]:
        """The variables of an empty media store."""
        return {
            "ROLLREEL_MEDIA_URL": f"s3://{BUCKET}/{uuid.uuid4().hex}",
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
        }

    def _run(self, name: str, options: dict[str, object]) -> subprocess.Popen:
        (self.folder / name).mkdir(exist_ok=True)
        options = options | self.ports | PRIVATE | {"dir": self.folder / name}
        command = [self.program, "server", *(f"-{flag}={each}" for flag, each in options.items())]
        with (self.folder / "log").open("a") as log:
            # Its own environment, so that it finds neither the user's keys nor their settings.
            return subprocess.Popen(
                command, cwd=self.folder, env={"HOME": str(self.folder)}, stdout=log, stderr=log
            )

    def _wait_until_it_stores(self) -> None:
        store = S3Store(
            BUCKET,
            endpoint=self.endpoint,
            access_key_id=self.access_key,
            secret_access_key=self.secret_key,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                store.put("ready", b"An admin's first write makes the bucket.")
                return
            except (BaseError, OSError):
                time.sleep(0.1)
        said = (self.folder / "log").read_text()[-3000:]
        self.stop()
        raise RuntimeError(f"SeaweedFS did not start:\n{said}")
