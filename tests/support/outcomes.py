"""Build the outcomes that hosts' tasks leave for the fleet's report."""

HOSTILE = '</li></td><script>alert(1)</script><img src=x onerror="alert(1)"> {{ 6 * 7 }} &amp; | `` [a](b) @all \\'


def work(name="web", health="healthy", **facts):
    flags = {"applied": True, "available": True, "healthy": health == "healthy", "deleting": False}
    numbers = {"revision": 3, "release": 3}
    return {"name": name, "parts": [name], "health": health, "problems": [], **numbers, **flags, **facts}


def outcome(*works, checked="available", **facts):
    return {"failed": "msg" in facts, "works": list(works), "checked": checked, **facts}


def failing(*texts, work="web", subject=""):
    """Build a failed outcome whose message says nothing of the failures, so that nothing can be read out of it."""
    return {"msg": "It failed.", "failures": [{"work": work, "object": subject, "text": text} for text in texts]}


def pause(work="*", reason="a hotfix"):
    return {"work": work, "by": "operator", "reason": reason, "since": "2026-01-01T00:00:00Z", "until": ""}
