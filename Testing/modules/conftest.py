from Testing.host.fixtures import host  # noqa: F401
