"""Where `Project` enters a command that takes more than one call."""
