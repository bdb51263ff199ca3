"""The Python API: `Project`, and `Remote` for a project behind a server."""
