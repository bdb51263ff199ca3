"""Which sources and tables a command means."""
