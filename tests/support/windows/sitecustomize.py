"""Windows' rules for files and text, imitated on Linux in each Python that has this on its path.

- A locked file cannot be read, written, renamed or deleted, by its holder either.
- A file that this process has open cannot be renamed or deleted.
- Text with no encoding named is cp1252, and stdout ends its lines with \\r\\n.
"""

import builtins
import contextlib
import errno
import io
import locale
import os
import subprocess
import sys

ENCODING = "cp1252"
real_open = io.open


def is_locked(status):
    with real_open(os.open("/proc/locks", os.O_RDONLY), "rb") as locks:
        rows = [line.split() for line in locks]
    name = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino}".encode()
    return any(b"FLOCK" in row and name in row for row in rows)


def is_open(status):
    for descriptor in os.listdir("/proc/self/fd"):  # noqa: PTH208
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(int(descriptor)), status):
                return True
    return False


def refuse(path, *reasons, folder=-1):
    try:
        status = os.stat(path, dir_fd=None if folder == -1 else folder)
    except OSError:
        return
    if any(reason(status) for reason in reasons):
        raise PermissionError(errno.EACCES, "The file is in use by another process", path)


def enforce(event, arguments):
    # os.open gives no mode. It is how a lock is tried, which Windows allows.
    if event == "open" and arguments[1] and not isinstance(arguments[0], int):
        if not os.fsdecode(arguments[0]).endswith((".py", ".pyc")):
            refuse(arguments[0], is_locked)
    elif event == "os.remove":
        refuse(arguments[0], is_locked, is_open, folder=arguments[1])
    elif event == "os.rename":
        for path in arguments[:2]:
            refuse(path, is_locked, is_open)


def open_in_locale(file, mode="r", buffering=-1, encoding=None, *rest, **options):
    if "b" not in mode and encoding in (None, "locale"):
        encoding = ENCODING
    return real_open(file, mode, buffering, encoding, *rest, **options)


sys.addaudithook(enforce)
builtins.open = io.open = open_in_locale
locale.getencoding = locale.getpreferredencoding = subprocess._text_encoding = lambda *_: ENCODING
sys.stdout.reconfigure(newline="\r\n")
if "PYTHONIOENCODING" not in os.environ:
    for stream in sys.stdin, sys.stdout, sys.stderr:
        stream.reconfigure(encoding=ENCODING, errors=stream.errors)
