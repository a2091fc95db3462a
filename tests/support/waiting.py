"""Wait for controllers."""

import time


def eventually(fn, timeout=30):
    """Call `fn` until it returns something true, and return that. A failed assertion counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        expired = time.monotonic() > deadline
        try:
            result = fn()
        except AssertionError:
            if expired:
                raise
        else:
            if result:
                return result
            assert not expired, f"still {result!r} after {timeout} s"
        time.sleep(0.1)
