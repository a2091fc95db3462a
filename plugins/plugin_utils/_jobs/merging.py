"""Join the results of several calls for one cluster."""

from __future__ import annotations

from collections import Counter

from ...module_utils._kube.resources import Object


def merged(earlier: Object, later: Object) -> Object:
    """Join the results of two steps for one cluster. A change and a failure stand."""
    if not earlier:
        return later
    result = earlier | later
    for name in ("changed", "failed", "msg"):
        if earlier.get(name):
            result[name] = earlier[name]
    for name in ("failures", "warnings", "diff"):
        if name in result:
            result[name] = [
                *earlier.get(name, ()),
                *(one for one in later.get(name, ()) if one not in earlier.get(name, ())),
            ]
    if earlier.get("objects"):
        news = (one for one in later.get("objects", ()) if one["outcome"] != "unchanged")
        result["objects"] = [*earlier["objects"], *(one for one in news if one not in earlier["objects"])]
        result["counts"] = dict(Counter(one["outcome"] for one in result["objects"]))
    if "works" in later and "rolled_back" not in later:  # a soak does not compare the hub with the sources again
        known = {work["name"]: work for work in earlier.get("works", ())}
        result["works"] = [known.get(work["name"], {}) | work for work in later["works"]]
    return result
