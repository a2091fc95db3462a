"""The server that helm takes for the cluster."""

import json
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.resources import SECRETS
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.api_proxy import ApiProxy


def test_a_request_for_each_api_group_at_once_finds_room_while_the_gateway_is_busy():
    groups, all_asked = [f"group{number}.example.com/v1" for number in range(100)], threading.Event()
    api_proxy = ApiProxy("v1.34.0", groups, [SECRETS], lambda *_: all_asked.wait(30) and None)
    with api_proxy.serving() as kubeconfig, ExitStack() as stack:
        stack.callback(all_asked.set)
        address = urlsplit(kubeconfig["clusters"][0]["cluster"]["server"])

        def ask(path):
            connection = stack.enter_context(closing(HTTPConnection(address.netloc, timeout=5)))
            connection.request("GET", address.path + path)
            return connection

        ask("/api/v1/namespaces/shop/secrets/login")
        asked = [ask(f"/apis/{group}") for group in groups]
        all_asked.set()
        assert [json.load(one.getresponse())["groupVersion"] for one in asked] == groups
