"""Finds a table's anomalies, with no I/O. It is a fold over the buckets, so it can resume from a checkpoint."""
