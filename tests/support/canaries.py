"""Provide marked values that must appear in no output."""

import base64
import json

CANARY = "canary"
PIN = 73914682


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def assert_clean(shown, *credentials):
    text = shown if isinstance(shown, str) else json.dumps(shown)
    # Values start with the canary, whose six bytes always encode alike.
    for secret in (CANARY, encoded(CANARY), str(PIN), encoded(str(PIN))[:8], *credentials):
        assert [line for line in text.splitlines() if secret in line] == []
