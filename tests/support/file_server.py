"""Serve sources over HTTP, with the means to demand a token and to misbehave."""

import ssl
from dataclasses import dataclass, field

from support.proxy import _Handler, _Server, self_signed


@dataclass
class Page:
    """A page is one reply of the file server."""

    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)  # None leaves one out
    pause: float = 0  # between bytes


class FileServer(_Server):
    """Serve `pages`, which maps a path to bytes, a Page, or a list of them in turn. A directory turns HTTPS on."""

    def __init__(self, directory=None, token="", scheme="Bearer"):
        super().__init__(_Files)
        self.pages, self.token, self.scheme, self.ca_cert = {}, token, scheme, ""
        self.headers = []  # of each request
        if directory:
            self.ca_cert, key = self_signed(directory, "files")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.ca_cert, key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if directory else 'http'}://127.0.0.1:{self.server_address[1]}"

    def source(self, path, **options):
        return {"url": self.url + path, "token": self.token, "ca_cert": self.ca_cert, **options}

    def handle_error(self, request, client_address):
        """Ignore errors, since clients hang up on purpose."""


class _Files(_Handler):
    def do_GET(self):
        server, authorization = self.server, self.headers["Authorization"]
        server.requests.append((self.path, authorization))
        server.headers.append(self.headers)
        page = server.pages.get(self.path.partition("?")[0], Page(status=404))
        if isinstance(page, list):
            page = page.pop(0)
        if isinstance(page, bytes):
            page = Page(page)
        if server.token and authorization != f"{server.scheme} {server.token}":
            page = Page(status=401)
        elif page.headers.get("ETag", "") == self.headers["If-None-Match"]:
            page = Page(status=304)
        self.send_response(page.status)
        for name, value in {"Content-Length": len(page.body), "Connection": "close", **page.headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        for piece in [bytes([byte]) for byte in page.body] if page.pause else [page.body]:
            self.wfile.write(piece)
            self.wfile.flush()
            server.closing.wait(page.pause)
