"""Stand in for AWX on loopback, with the few endpoints that ansible-rulebook's run_job_template uses."""

import json
from urllib.parse import parse_qs, urlsplit

from support.proxy import _Handler, _Server


class ControllerStandIn(_Server):
    """Offer every job template that is asked for, and note each launch's template and limit in `requests`."""

    def __init__(self):
        super().__init__(_Api)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.templates = []


class _Api(_Handler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path.endswith("/unified_job_templates/"):
            self.server.templates += parse_qs(url.query)["name"]
            number = len(self.server.templates) - 1
            prompts = {f"ask_{one}_on_launch": one == "limit" for one in ("limit", "labels", "inventory", "variables")}
            template = {"id": number, "type": "job_template", "name": self.server.templates[number], **prompts}
            self._reply({"results": [{**template, "related": {"launch": f"/launch/{number}"}}]})
        else:
            job = {"id": 1, "status": "successful", "created": "2024-01-01T00:00:00Z"}
            self._reply({"version": "24.6.1", "results": [job], **job})  # its configuration, its jobs, or one job

    def do_POST(self):
        launch = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.server.templates[int(self.path.rpartition("/")[2])], launch["limit"]))
        self._reply({"id": 1, "url": "/api/v2/jobs/1/"})

    def _reply(self, document):
        body = json.dumps(document).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
