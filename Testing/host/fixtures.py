"""The `host` fixture, for a test folder's conftest.py to import."""

import sys

import pytest

from Testing.host import HOST


@pytest.fixture
def host(monkeypatch):
    """An empty scene. The test fails on anything that Slicer would have written to its error log."""
    monkeypatch.setattr(sys, "excepthook", HOST.collect_exception)
    HOST.take_errors()
    yield HOST
    unanswered = list(HOST.dialogs.answers)
    HOST.reset()
    errors = HOST.take_errors()
    assert not errors, "\n".join(errors)
    assert not unanswered, "An expected dialog never appeared."
