"""Decides what to measure: how a table is read, how many rows each bucket holds, and which buckets are due."""
