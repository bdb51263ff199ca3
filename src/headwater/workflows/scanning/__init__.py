"""A scan, from the listing of sources to the saved incidents."""
