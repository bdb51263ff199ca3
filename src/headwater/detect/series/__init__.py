"""Buckets become a matrix: every series of a table, with what is known beforehand of its noise."""
