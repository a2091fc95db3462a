"""Stand in for the kubelet: set the status of pods by their image, so that real controllers can finish.

An image with "never" in it stays Pending, one with "missing" cannot be pulled, and one with "crash" fails. Any other
gets ready, or in a Job succeeds.
"""

import threading
from contextlib import contextmanager

_READY = {
    "phase": "Running",
    "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2024-01-01T00:00:00Z"}],
}


def _tend(spoke, namespace):
    pods = f"/api/v1/namespaces/{namespace}/pods"
    for pod in spoke.items(pods):
        image = pod["spec"]["containers"][0]["image"]
        if pod["status"]["phase"] == "Pending" and "never" not in image:
            ending = {"phase": "Failed" if "crash" in image else "Succeeded"}
            status = ending if pod["spec"]["restartPolicy"] == "Never" else _READY
            if "missing" in image:
                state = {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}
                container = {"name": "main", "image": image, "imageID": "", "ready": False, "restartCount": 0}
                status = {"containerStatuses": [{**container, "state": state}]}
            spoke.request(
                "PATCH", f"{pods}/{pod['metadata']['name']}/status", {"status": status}, "application/merge-patch+json"
            )


@contextmanager
def kubelet(namespace, *spokes):
    stopped = threading.Event()

    def run():
        while not stopped.wait(max(0.2, 0.1 * len(spokes))):
            for spoke in spokes:
                _tend(spoke, namespace)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
