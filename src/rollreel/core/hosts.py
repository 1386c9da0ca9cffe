"""Telling apart the hosts that share a folder, by a tag in the names of their files.

A network disk may keep each host's locks to itself, so a lock that is free proves that its holder
has ended only if that was a process of this host.
"""

import contextlib
import functools
import re
import socket
from pathlib import Path
from typing import NamedTuple

from rollreel.core.episode import new_id


class Host(NamedTuple):
    """Without Linux's boot id, all is empty and every process counts as one host's."""

    boot: str = ""
    container: str = ""
    name: str = ""

    @property
    def is_here(self) -> bool:
        """Containers share a kernel under other names. Cloned machines share only a boot id."""
        here = _find_host()
        is_explained = self.name == here.name or self.container != here.container
        return self.boot == here.boot and is_explained

    def __str__(self) -> str:
        return self.name.replace("+", ".") or "one that does not run Linux"


def new_tagged_name() -> str:
    return "@".join([new_id(), *_find_host()])


def host_of(path: Path) -> Host:
    """Of a file with a tagged name. 0.1.0 tagged none."""
    _, *tag = path.stem.split("@")
    return Host(*tag) if len(tag) == len(Host._fields) else _find_host()


@functools.cache
def _find_host() -> Host:
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text("ascii")[:8]
        name = re.sub(r"[^A-Za-z0-9_-]", "+", socket.gethostname())
        return Host(boot, f"{Path('/proc/self/ns/pid').stat().st_ino:x}", name)
    return Host()
