"""Engines that scan their own tables. Each is one module with a `Server` and a `Dialect`, listed in `registry`."""
