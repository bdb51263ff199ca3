"""Looks at the rows behind anomalies, with aggregate queries inside the engine."""
