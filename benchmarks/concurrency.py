"""Compare ways to reach many clusters at once, each making the requests of an unchanged sync and nothing else."""

from __future__ import annotations

import asyncio
import json
import multiprocessing
import os
import ssl
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import aiohttp
import urllib3

from .tools import Job

_AT_ONCE = 50
_WHOLE = "application/json"
_METADATA = f"{_WHOLE};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_WHOLE}"
_DISCOVERY = f"{_WHOLE};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{_WHOLE}"


@dataclass(frozen=True)
class Errand:
    """This lists the requests to make, and the clusters to make them to."""

    urls: Sequence[str]
    ca_file: str
    requests: Sequence[tuple[str, str]]  # paths, and what each accepts
    at_once: int = _AT_ONCE

    @classmethod
    def of(cls, job: Job) -> Errand:
        spokes = json.loads(job.fleet.inventory.read_text())["spokes"]
        spoke, namespace = spokes["vars"]["hubspoke_spoke"], f"namespaces/{job.namespace}"
        requests = [
            ("/api/v1/namespaces/kube-system", _WHOLE),
            ("/api/v1/namespaces/kube-system/configmaps/hubspoke-claim", _WHOLE),
            ("/api", _DISCOVERY),
            ("/apis", _DISCOVERY),
            ("/apis/work.open-cluster-management.io/v1/appliedmanifestworks", _WHOLE),
            (f"/api/v1/{namespace}/serviceaccounts", _METADATA),
            (f"/api/v1/{namespace}/services", _WHOLE),
            (f"/apis/apps/v1/{namespace}/deployments", _WHOLE),
        ]
        urls = [spoke["host"].replace("{{ inventory_hostname }}", name) for name in spokes["hosts"]]
        return cls(urls, spoke["ca_cert"], requests)


def _with_threads(errand: Errand) -> None:
    def serve(url: str) -> None:
        with urllib3.PoolManager(ssl_context=ssl.create_default_context(cafile=errand.ca_file)) as http:
            for path, accept in errand.requests:
                _require_object(http.request("GET", url + path, headers={"Accept": accept}).data)

    with ThreadPoolExecutor(errand.at_once) as pool:
        list(pool.map(serve, errand.urls))


def _with_asyncio(errand: Errand) -> None:
    slots = asyncio.Semaphore(errand.at_once)

    async def serve(url: str) -> None:
        async with slots:
            connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=errand.ca_file))
            async with aiohttp.ClientSession(connector=connector) as http:
                for path, accept in errand.requests:
                    async with http.get(url + path, headers={"Accept": accept}) as reply:
                        _require_object(await reply.read())

    async def serve_all() -> None:
        await asyncio.gather(*map(serve, errand.urls))

    asyncio.run(serve_all())


def _require_object(content: bytes) -> None:
    if json.loads(content)["kind"] == "Status":
        raise SystemExit(f"A replayed spoke has refused a request: {content[:200]!r}")


def _in_processes(count: int, serve: Callable[[Errand], None], errand: Errand) -> None:
    shares = [replace(errand, urls=errand.urls[n::count], at_once=-(-_AT_ONCE // count)) for n in range(count)]
    processes = [multiprocessing.get_context("fork").Process(target=serve, args=(share,)) for share in shares]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        raise SystemExit("Not every replayed spoke was served.")


_CORES = len(os.sched_getaffinity(0))
WAYS: dict[str, Callable[[Errand], None]] = {
    "threads (urllib3) in one process": partial(_in_processes, 1, _with_threads),
    "threads in a process per core": partial(_in_processes, _CORES, _with_threads),
    "asyncio (aiohttp) in one process": partial(_in_processes, 1, _with_asyncio),
    "asyncio in a process per core": partial(_in_processes, _CORES, _with_asyncio),
    f"{_AT_ONCE} processes": partial(_in_processes, _AT_ONCE, _with_threads),
}
