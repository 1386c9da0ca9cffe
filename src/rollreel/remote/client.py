"""Requests to the server: the token, retries, and its answers as errors."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import httpx
from typing_extensions import Self

from rollreel import limits
from rollreel.core.files import atomic_write
from rollreel.errors import InputError, NotFoundError, RollreelError, disk_errors
from rollreel.settings import Settings

T = TypeVar("T")
_PAUSES_SECONDS = (0.25, 0.5, 1)
_TIMEOUT = httpx.Timeout(60, connect=5)
# For requests that the server answers only after it has checked or made a video.
PATIENT = httpx.Timeout(60, connect=5, read=2 * limits.MAX_DECODING_SECONDS)


class ServerError(RollreelError):
    """The fault is in the way to the server or in the token, and not in what was asked."""


class RefusedError(ServerError):
    """The token is wrong, or does not allow this."""


class UnavailableError(ServerError):
    """It may work later."""


class BusyError(UnavailableError):
    """The server is well, and asks to come back."""


class Client:
    def __init__(self, settings: Settings, *, keeps_connections: bool = True) -> None:
        self.address = _check_address(settings.server or "")
        self.settings = settings
        if settings.token and not re.fullmatch(r"[!-~]+", settings.token):
            raise ServerError("ROLLREEL_TOKEN holds a space or a character that no token has.")
        self._http = httpx.Client(
            base_url=self.address,
            headers={"Authorization": f"Bearer {settings.token}"} if settings.token else {},
            timeout=_TIMEOUT,
            limits=httpx.Limits(max_keepalive_connections=int(keeps_connections)),
            follow_redirects=False,  # the token goes to the address that was set, and no other
        )

    def get(self, read: Callable[[bytes], T], path: str, **options: Any) -> T:
        return self._read(read, "GET", path, **options)

    def post(self, read: Callable[[bytes], T], path: str, **options: Any) -> T:
        return self._read(read, "POST", path, **options)

    def request(
        self, method: str, path: str, *, may_repeat: bool = True, **options: Any
    ) -> httpx.Response:
        for pause in _PAUSES_SECONDS if may_repeat else ():
            with contextlib.suppress(UnavailableError):
                return self._request_once(method, path, **options)
            time.sleep(pause)
        return self._request_once(method, path, **options)

    def download(self, path: str, target: Path, **options: Any) -> httpx.Headers:
        """The file appears whole or not at all."""
        with disk_errors(target.parent), self._stream("GET", path, **options) as response:
            target.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(target) as draft, draft.open("wb") as file:
                file.writelines(response.iter_bytes())
        return response.headers

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, read: Callable[[bytes], T], method: str, path: str, **options: Any) -> T:
        answer = self.request(method, path, **options).content
        try:
            return read(answer)
        except (ValueError, LookupError, TypeError):
            raise ServerError(
                f"{self.address} does not answer as this version of rollreel expects. "
                "Check ROLLREEL_SERVER, and that both sides have the same version."
            ) from None

    def _request_once(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._stream(method, path, **options) as response:
            response.read()
        return response

    @contextlib.contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    response.read()
                    raise self._explain(response)
                yield response
        except httpx.RequestError as error:
            cause = self._censor(str(error).rstrip(".") or type(error).__name__)
            raise UnavailableError(f"Cannot reach {self.address}: {cause}.") from None

    def _explain(self, response: httpx.Response) -> RollreelError:
        status, detail = response.status_code, self._censor(_detail(response))
        plain = f"{self.address} answered {status} {httpx.codes.get_reason_phrase(status)}."
        if response.is_redirect:
            target = self._censor(response.headers.get("location", "").partition("?")[0][:200])
            return ServerError(
                f"{self.address} redirects to {target!r}, which rollreel does not follow. "
                "Set ROLLREEL_SERVER to the server's own address."
            )
        if status == 403 and detail and not self.settings.token:
            return RefusedError(f"{self.address} refuses the request. {detail}")
        if status in (401, 403):
            what = "refuses ROLLREEL_TOKEN" if self.settings.token else "needs ROLLREEL_TOKEN"
            return RefusedError(f"{self.address} {what}. {detail}".strip())
        if status == 503 and detail and "retry-after" in response.headers:
            return BusyError(detail)
        if status >= 500 or status in (408, 429):
            return UnavailableError(f"{plain} {detail}".strip())
        if status == 413:
            return InputError(detail or f"{plain} Raise the size limit of the proxy before it.")
        if not detail:
            return ServerError(f"{plain} Check that ROLLREEL_SERVER names a rollreel server.")
        return NotFoundError(detail) if status == 404 else InputError(detail)

    def _censor(self, text: str) -> str:
        """Whatever answers may quote the request."""
        return text.replace(self.settings.token, "***") if self.settings.token else text


def _detail(response: httpx.Response) -> str:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str(response.json()["detail"])
    return ""


def _check_address(address: str) -> str:
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(address)
        is_plain = not (url.userinfo or url.query or url.fragment) and (url.port or 0) < 2**16
        if url.scheme in ("http", "https") and url.host and is_plain:
            return address
    # It is not quoted, as it may hold a password.
    raise ServerError(
        "ROLLREEL_SERVER is not an address such as https://rollreel.example.org. "
        "It starts with http:// or https://, and the token goes in ROLLREEL_TOKEN."
    )
