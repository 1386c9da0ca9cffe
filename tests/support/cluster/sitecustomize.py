"""With this folder on PYTHONPATH, a process believes that it runs on the host NODE.

As on a network disk that is mounted with local locks, its locks reach no other host. Whenever it
opens the library, it notes in the file `opened` which hosts have that open.
"""

import contextlib
import fcntl
import os
import socket
import sqlite3.dbapi2
import struct
from pathlib import Path

NODE, HOME = os.environ["NODE"], Path(os.environ["ROLLREEL_HOME"])
_connect = sqlite3.dbapi2.connect


def flock(descriptor, operation):
    own_byte = struct.pack("hhqqi", fcntl.F_WRLCK, os.SEEK_SET, int(NODE[4:]), 1, 0)
    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, own_byte)


def list_hosts_with(path):
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if descriptor.readlink() == path:
                variables = (descriptor.parents[1] / "environ").read_bytes().split(b"\0")
                yield from (each[5:].decode() for each in variables if each.startswith(b"NODE="))


def connect(path, *arguments, **options):
    connection = _connect(path, *arguments, **options)
    if Path(path) == HOME / "rollreel.db":
        with (HOME.parent / "opened").open("a") as log:
            print(*sorted({NODE, *list_hosts_with(Path(path))}), file=log)
    return connection


socket.gethostname = lambda: f"{NODE}.example.org"
fcntl.flock = flock
sqlite3.dbapi2.connect = connect
