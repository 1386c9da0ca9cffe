"""A reverse proxy on loopback that, like nginx unless told otherwise, hides the client's Host."""

import contextlib
import http.client
import shutil
import ssl
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    """Set `upstream` to the app's address. `strays` are requests that missed the prefix."""

    upstream: str

    def __init__(self, prefix: str, strips: bool, scheme: str) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.prefix, self.strips, self.strays = prefix, strips, []
        self.url = f"{scheme}://localhost:{self.server_port}{prefix}"
        if scheme == "https":
            self.socket = _self_signed().wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )


def _self_signed() -> ssl.SSLContext:
    """Writes its key and certificate into the current folder."""
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert"
    subprocess.run(command.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    return context


@contextlib.contextmanager
def proxying(prefix: str, *, strips: bool, scheme: str = "http") -> Iterator[Proxy]:
    with Proxy(prefix, strips, scheme) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Relay(BaseHTTPRequestHandler):
    def relay(self) -> None:
        proxy = self.server
        if not f"{self.path}/".startswith(f"{proxy.prefix}/"):
            proxy.strays.append(self.path)
            return self.send_error(404)
        path = (self.path.removeprefix(proxy.prefix) or "/") if proxy.strips else self.path
        headers = {name: each for name, each in self.headers.items() if name.lower() != "host"}
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        upstream = http.client.HTTPConnection(proxy.upstream.removeprefix("http://"))
        with contextlib.closing(upstream), contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            upstream.request(self.command, path, body, headers)
            response = upstream.getresponse()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            shutil.copyfileobj(response, self.wfile)
        return None

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_: object) -> None:
        pass
