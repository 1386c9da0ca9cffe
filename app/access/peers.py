"""Which account of this machine is at the other end of a loopback connection, as Linux tells."""

import contextlib
import ipaddress
import os
import socket
import struct
import sys
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

Address = tuple[str, int]

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_HEADER = struct.Struct("=IHH8x")
_REQUEST = struct.Struct("=BB2x4s36s4x8s")
_ANSWER = struct.Struct("=20x36s24xII")
_ANY = b"\xff" * 8


class CheckPeer:
    """Marks the requests of every account but the server's own and root, for the gate to refuse.

    It must wrap uvicorn's handling of X-Forwarded-For, with which a client names its own address.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and sys.platform == "linux":
            scope["stranger"] = _describe_stranger(scope["client"], scope["server"])
        await self.app(scope, receive, send)


def _describe_stranger(client: Address | None, server: Address) -> str | None:
    if (uid := client and find_uid(client, server)) is None:
        return (
            "Linux does not tell whose this connection is, as happens under WSL and in some "
            "containers."
        )
    if uid in (0, os.geteuid()):
        return None
    return f"This connection comes from another account (uid {uid})."


def find_uid(client: Address, server: Address) -> int | None:
    """Of whoever opened the socket at `client`. None if no process here holds such a socket."""
    try:
        uid, inode = _ask_kernel(client, server)
    except OSError:
        uid, inode = _search_proc(client, server)
    # A socket that its process has closed has no inode, and passes for root's.
    return uid if inode else None


def _ask_kernel(client: Address, server: Address) -> tuple[int, int]:
    """One lookup, however many sockets the machine has."""
    source, target = (ipaddress.ip_address(host).packed for host, _ in (client, server))
    family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
    ends = struct.pack("!HH16s16s", client[1], server[1], source, target)
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ANY, ends, _ANY)
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        answer = kernel.recv(8192, socket.MSG_DONTWAIT)
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        raise OSError("The kernel has no such socket, or no sock_diag.")
    found, uid, inode = _ANSWER.unpack_from(answer)
    # Without such a connection, it answers with whatever listens on the client's port.
    return (uid, inode) if found[:4] == ends[:4] else (0, 0)


def _search_proc(client: Address, server: Address) -> tuple[int, int]:
    """For kernels and sandboxes without sock_diag. It reads every socket, so it is slower."""
    for table in "tcp", "tcp6":
        ends = [_spell(address, is_ipv6=table == "tcp6") for address in (client, server)]
        with contextlib.suppress(OSError):
            for line in Path("/proc/net", table).read_text("ascii").splitlines():
                if (fields := line.split())[1:3] == ends:
                    return int(fields[7]), int(fields[9])
    return 0, 0


def _spell(address: Address, *, is_ipv6: bool) -> str:
    host, port = address
    packed = ipaddress.ip_address(f"::ffff:{host}" if is_ipv6 and ":" not in host else host).packed
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{port:04X}"
