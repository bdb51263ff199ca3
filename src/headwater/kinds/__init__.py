"""The kinds of table. Each is one module that gives a `TableKind`, and one line in `registry.py`."""
