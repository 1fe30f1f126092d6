from export.fixtures import original, out, session, week  # noqa: F401
