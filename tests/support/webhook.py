"""Stand in for the pod behind an admission webhook, with an HTTPS server on loopback."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.proxy import self_signed

DOWN = object()


@contextmanager
def webhook(directory, judge):
    """Run a webhook, and yield its port and CA bundle.

    `judge(path, object)` gives a reason to deny, None to allow, or DOWN.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            readiness = judge(self.path.partition("?")[0], request["object"])
            response = {"uid": request["uid"], "allowed": not readiness, "status": {"message": str(readiness)}}
            body = json.dumps({**review, "response": response}).encode()
            self.send_response(503 if readiness is DOWN else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    certificate, key = self_signed(directory, "webhook")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port, base64.b64encode(Path(certificate).read_bytes()).decode()
        finally:
            server.shutdown()
