"""Waiting for another thread or process."""

import time


def wait_until(predicate, timeout=120):
    """Return the first truthy result of `predicate`; fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"predicate was still false after timeout={timeout} s"
        time.sleep(0.05)
    return result
