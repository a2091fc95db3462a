"""Loopback proxies in front of a real server: one that injects faults, and a plain CONNECT tunnel.

with FaultProxy(fleet.hub, tmp_path) as proxy:
    proxy.hook = script(Answer(503), DropReply())  # then requests pass untouched
    run(hub=proxy.options)
    assert len(proxy.requests) == 3

A hook gets each `Request` on its own thread and returns a fault, or None to forward it.
"""

import datetime
import ipaddress
import json
import select
import socket
import ssl
import struct
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_HOP_HEADERS = {"host", "connection", "content-length", "transfer-encoding"}


@dataclass
class Request:
    """This is one request that the proxy has received. A hook may edit `target`, `headers` and `body`."""

    method: str
    target: str
    headers: Message
    body: bytes
    client_port: int
    client_name: str  # from its certificate, if it showed one

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun" not in self.query


@dataclass(frozen=True)
class Answer:
    """Reply without asking the server. A dictionary is sent as JSON, and no body as a Kubernetes Status."""

    code: int
    body: dict | str | None = None
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Delay:
    """Wait, then forward."""

    seconds: float


class Reset:
    """Break the connection; the server sees nothing."""


class DropReply:
    """Let the server act, then break the connection."""


class Silence:
    """Say nothing until the proxy closes."""


class Trickle:
    """Send a reply that never ends, a byte at a time."""


def script(*faults, when=lambda request: True):
    """Return a hook that gives each matching request the next fault, and forwards once they are used up."""
    remaining = iter(faults)
    return lambda request: next(remaining, None) if when(request) else None


class AtWrite:
    """Act as a hook that gives `fault` to the write of that number, from 1, and `then` to every request after it."""

    def __init__(self, number, fault, then=None):
        self._left, self._fault, self._then = number, fault, then
        self._lock = threading.Lock()
        self.struck = None

    def __call__(self, request):
        with self._lock:
            if self.struck:
                return self._then
            self._left -= request.is_write
            if self._left:
                return None
            self.struck = f"{request.method} {request.path}"
            print("fault at", self.struck)
            return self._fault


def self_signed(directory, name, host="127.0.0.1"):
    """Write a certificate that is its own authority, and its key. Return both paths."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    address = x509.IPAddress(ipaddress.ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, certificate_file, key_file = serialization.Encoding.PEM, directory / f"{name}.crt", directory / f"{name}.key"
    certificate_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return str(certificate_file), str(key_file)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.requests = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class FaultProxy(_Server):
    """End TLS with a certificate of its own, for `host`, and pass the client's token on to `cluster`."""

    def __init__(self, cluster, directory, hook=None, *, host="127.0.0.1"):
        super().__init__(_Forwarder)
        self.cluster = cluster
        self.hook = hook
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.ca_file, key_file = self_signed(Path(tempfile.mkdtemp(dir=directory)), "proxy", host)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.ca_file, key_file)
        self.upstream = urllib3.connection_from_url(cluster.url, ca_certs=cluster.ca_file, maxsize=32, retries=False)

    @property
    def options(self):
        """Return the value for a module's `hub` or `spoke`."""
        return {"host": self.url, "ca_cert": self.ca_file, "api_key": self.cluster.token}

    def require_client_certificate(self, authority_file):
        self.tls.load_verify_locations(authority_file)
        self.tls.verify_mode = ssl.CERT_REQUIRED

    def finish_request(self, request, client_address):
        # Clients and servers that go away are the point here.
        with suppress(OSError, urllib3.exceptions.HTTPError), self.tls.wrap_socket(request, server_side=True) as secure:
            super().finish_request(secure, client_address)

    def server_close(self):
        super().server_close()
        with suppress(AttributeError):  # binding failed
            self.upstream.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        """Stay quiet."""


class _Forwarder(_Handler):
    def serve(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name = self.connection.getpeercert()["subject"][0][0][1] if self.connection.getpeercert() else ""
        request = Request(self.command, self.path, self.headers, body, self.client_address[1], name)
        proxy.requests.append(request)
        match proxy.hook(request) if proxy.hook else None:
            case None:
                self._relay(self._forward(request))
            case Delay(seconds):
                proxy.closing.wait(seconds)
                self._relay(self._forward(request))
            case Answer() as answer:
                self._answer(answer)
            case Reset():
                self._reset()
            case DropReply():
                self._forward(request).drain_conn()
                self._reset()
            case Silence():
                proxy.closing.wait()
                self._reset()
            case Trickle():
                self._start(200, {"Content-Type": "application/json", "Content-Length": "1000000"}.items())
                while not proxy.closing.wait(0.05):
                    self.wfile.write(b" ")
                self._reset()
            case other:
                raise TypeError(f"not a fault: {other!r}")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def _forward(self, request):
        headers = urllib3.HTTPHeaderDict(_end_to_end(request.headers))
        return self.server.upstream.urlopen(
            request.method, request.target, request.body or None, headers, preload_content=False, redirect=False
        )

    def _relay(self, response):
        """Pass bytes on as they come, so that watches work."""
        self._start(response.status, [*_end_to_end(response.headers), ("Transfer-Encoding", "chunked")])
        for chunk in response.stream(decode_content=False):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _answer(self, answer):
        body = answer.body
        if body is None:
            reason = {410: "Expired", 429: "TooManyRequests", 500: "InternalError"}.get(answer.code, "")
            body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": answer.code}
            body |= {"reason": reason, "message": "injected fault"}
        kind, text = ("text/html", body) if isinstance(body, str) else ("application/json", json.dumps(body))
        self._start(answer.code, {"Content-Type": kind, "Content-Length": len(text.encode()), **answer.headers}.items())
        self.wfile.write(text.encode())

    def _start(self, code, headers):
        self.send_response_only(code)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def _reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True


def _end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_HEADERS]


class Tunnel(_Server):
    """Act as an HTTP proxy that joins every CONNECT to `cluster`, whatever its target, and record (target, headers)."""

    def __init__(self, cluster):
        super().__init__(_Joiner)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = ("127.0.0.1", urlsplit(cluster.url).port)


class _Joiner(_Handler):
    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers))
        self.close_connection = True
        with suppress(OSError), socket.create_connection(self.server.upstream) as upstream:
            self.send_response_only(200)
            self.end_headers()
            other = {self.connection: upstream, upstream: self.connection}
            while not self.server.closing.is_set():
                for source in select.select(list(other), [], [], 0.1)[0]:
                    if not (data := source.recv(65536)):
                        return
                    other[source].sendall(data)
