from export.fixtures import original, readers, session  # noqa: F401
