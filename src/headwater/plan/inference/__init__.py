"""Chooses a table's time column, grain and roles from a sample that is held in memory and never stored."""
