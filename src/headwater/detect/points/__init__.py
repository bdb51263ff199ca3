"""Judges each point of a table that has one row an interval, such as an hourly KPI or a sensor's readings."""
