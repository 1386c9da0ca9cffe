"""Connecting to an S3-compatible server, and putting its failures into words."""

import os
import re
from datetime import timedelta
from urllib.parse import urlsplit

from obstore.exceptions import BaseError
from obstore.store import S3Store

from rollreel.errors import InputError

_MEDIA_URL = re.compile(r"s3://([\w.-]+)(?:/([\w./=+-]*))?", re.ASCII)
_CURES = {
    "NoSuchBucket": "The bucket does not exist. Create it, or correct ROLLREEL_MEDIA_URL.",
    "InvalidAccessKeyId": "The server does not know AWS_ACCESS_KEY_ID. Correct it.",
    "SignatureDoesNotMatch": "The server refuses AWS_SECRET_ACCESS_KEY. Correct it.",
    "ExpiredToken": "AWS_SESSION_TOKEN has expired. Restart with a new one.",
    "RequestTimeTooSkewed": "This machine's clock is too far from the server's. Set it.",
    "AuthorizationHeaderMalformed|redirect without": "Set AWS_REGION to the bucket's region.",
    "AccessDenied|403 Forbidden|401 Unauthorized": (
        "The server refuses the AWS_* keys. They must be able to list, read, write and delete."
    ),
    "non-2xx status code": "The server reports a fault of its own. See its log.",
}
_NO_ANSWER = "The server does not answer. See that it runs, and check AWS_ENDPOINT_URL."


def connect(media_url: str) -> S3Store:
    """Sends nothing yet. With keys in hand, obstore never asks a cloud's metadata service."""
    match = _MEDIA_URL.fullmatch(media_url)
    if not match or {"", ".", ".."} & set((match[2] or "x").split("/")):
        raise InputError(
            "ROLLREEL_MEDIA_URL must look like s3://bucket or s3://bucket/prefix. "
            "The server's address goes in AWS_ENDPOINT_URL, and the keys in other AWS_* variables."
        )
    return S3Store(
        match[1],
        prefix=match[2],
        config={
            "access_key_id": _required("AWS_ACCESS_KEY_ID"),
            "secret_access_key": _required("AWS_SECRET_ACCESS_KEY"),
            "disable_bulk_delete": True,  # not every service has it, and we delete one at a time
        },
        client_options={
            "allow_http": endpoint().startswith("http://"),
            "connect_timeout": "5s",
            "timeout": "120s",
        },
        # Callers keep their work and come back, so an outage should be told soon.
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
    )


def endpoint() -> str:
    """The server's address as obstore reads it; empty for Amazon's own."""
    names = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    for name in (name for name in names if name in os.environ):
        address = os.environ[name]
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", address, re.ASCII) or (
            not _has_host(address)
        ):
            raise InputError(
                f"{name} must look like https://s3.example.org:9000, with no keys in it. "
                "For Amazon's own S3, unset it."
            )
        return address
    return ""


def explain(error: BaseError | OSError) -> str:
    """In our words only, because a server's own may quote the request and its keys."""
    said = str(error)
    return next((cure for sign, cure in _CURES.items() if re.search(sign, said)), _NO_ANSWER)


def _has_host(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _required(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value or not value.isascii() or not value.isprintable():
        raise InputError(
            f"ROLLREEL_MEDIA_URL names S3, but {name} holds no key. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY: rollreel reads no profile and asks no metadata service."
        )
    return value
