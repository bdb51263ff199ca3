"""Buckets become a panel: every series of a table, with what is known beforehand of its noise."""
