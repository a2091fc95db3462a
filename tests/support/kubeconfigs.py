"""Build a kubeconfig for one server, with a user of the test's choice."""


def kubeconfig(server, user, **cluster):
    cluster = {"server": server.url, "certificate-authority": server.ca_file, **cluster}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": user}],
    }
