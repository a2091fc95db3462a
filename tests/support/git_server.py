"""Make git repositories, and serve them with git's own HTTP backend."""

import base64
import gzip
import os
import ssl
import subprocess
from pathlib import Path

from support.proxy import _Handler, _Server, self_signed

_ENVIRON = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Ada" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "ada@example.com" for who in ("AUTHOR", "COMMITTER")},
}


class GitRepository:
    """Hold a repository with a work tree, on the branch `main`."""

    def __init__(self, directory, url=None, *options):
        self.directory, self.url, self.environ = Path(directory), url or f"file://{directory}", dict(_ENVIRON)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.git("init", "--template=", "--initial-branch=main", *options)

    def git(self, *arguments, given=None):
        done = subprocess.run(
            ["git", *arguments], cwd=self.directory, env=self.environ, input=given, capture_output=True, check=False
        )
        assert not done.returncode, done.stderr
        return done.stdout.decode().strip()

    def commit(self, files=None, tag=None):
        """Commit text, bytes, a Path for a link or None for a removal, by name. Set or move a tag. Return the id."""
        for name, content in (files or {}).items():
            path = self.directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        if tag:
            self.git("tag", "--force", "--message=Release", tag)
        return self.git("rev-parse", "HEAD")

    def location(self, **options):
        return {"git": self.url, **options}


class GitServer(_Server):
    """Serve the repositories in a directory, over TLS unless told otherwise. A password makes it demand a login."""

    def __init__(self, directory, password="", *, tls=True):
        super().__init__(_Backend)
        self.directory, self.username, self.password, self.ca_cert = Path(directory), "deployer", password, ""
        self.redirects = {}  # from a repository's name to a URL, once the login has passed
        self.pause = 0  # before a fetch is answered
        self.listings = self.fetches = 0  # requests for refs, and for content
        self.directory.mkdir(parents=True, exist_ok=True)
        if tls:
            self.ca_cert, key = self_signed(self.directory, "git")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.ca_cert, key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"

    def repository(self, name):
        return GitRepository(self.directory / f"{name}.git", f"{self.url}/{name}.git")

    def entry(self, **options):
        """Return the server's entry of `hubspoke_repositories`."""
        given = {"username": self.password and self.username, "password": self.password, "ca_cert": self.ca_cert}
        return {"url": self.url, **{name: value for name, value in given.items() if value}, **options}

    def take_counts(self):
        """Return the numbers of requests for refs and of fetches since the last call, and empty `requests`."""
        counts, self.listings, self.fetches = (self.listings, self.fetches), 0, 0
        self.requests.clear()
        return counts

    def handle_error(self, request, client_address):
        """Ignore errors, since clients hang up on purpose."""


class _Backend(_Handler):
    def serve(self):
        server, (path, _, query) = self.server, self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        server.requests.append((self.path, self.headers["Authorization"]))
        login = base64.b64encode(f"{server.username}:{server.password}".encode()).decode()
        if server.password and self.headers["Authorization"] != f"Basic {login}":
            return self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
        name, _, rest = self.path[1:].partition("/")
        if name in server.redirects:
            return self.answer(302, {"Location": f"{server.redirects[name]}/{rest}"})
        server.listings += b"command=ls-refs" in body
        if b"command=fetch" in body:
            server.fetches += 1
            server.closing.wait(server.pause)
        environ = {
            **_ENVIRON,
            "GIT_PROJECT_ROOT": str(server.directory),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=environ, capture_output=True, check=False)
        head, _, content = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200")[:3]), headers, content)

    do_GET = do_POST = serve

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
