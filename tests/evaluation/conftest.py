from export.fixtures import original, out, readers, session, week  # noqa: F401
