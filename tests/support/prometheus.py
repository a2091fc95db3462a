"""Run a real Prometheus on loopback, which scrapes a service whose error rate a test sets."""

import json
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import free_port
from support.file_server import FileServer
from support.sshd import conda_programs

ERROR_RATE = 'sum(rate(requests_total{code="500"}[2s])) / sum(rate(requests_total[2s]))'


class Service:
    """Serve a hundred requests between two scrapes, of which `errors` fail."""

    def __init__(self):
        self.errors, self.url, self._totals = 0, "", {200: 0, 500: 0}

    def get(self, path, default):
        self._totals[200] += 100 - self.errors
        self._totals[500] += self.errors
        return "".join(f'requests_total{{code="{code}"}} {count}\n' for code, count in self._totals.items()).encode()

    def has_data(self):
        query = f"{self.url}/api/v1/query?{urlencode({'query': ERROR_RATE})}"
        with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(query) as reply:
            return json.load(reply)["data"]["result"]
        return False


@contextmanager
def scraped_service(directory):
    program = shutil.which("prometheus") or conda_programs("prometheus", "prometheus") / "prometheus"
    service, address = Service(), f"127.0.0.1:{free_port(())}"
    with FileServer() as server:
        server.pages, service.url = service, f"http://{address}"
        job = {"job_name": "shop", "static_configs": [{"targets": [server.url.removeprefix("http://")]}]}
        version = subprocess.run([program, "--version"], capture_output=True, text=True, check=True)
        if "version 2." not in version.stdout + version.stderr:  # later ones want a Content-Type, or this
            job["fallback_scrape_protocol"] = "PrometheusText0.0.4"
        config = {"global": {"scrape_interval": "400ms"}, "scrape_configs": [job]}
        (directory / "prometheus.yml").write_text(json.dumps(config))
        places = ["--config.file=prometheus.yml", "--storage.tsdb.path=samples", f"--web.listen-address={address}"]
        process = subprocess.Popen([program, *places, "--log.level=warn"], cwd=directory)
        try:
            yield service
        finally:
            process.kill()
            process.wait()
