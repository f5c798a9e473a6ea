"""The captures that the quick tests replay, and the script that records them."""
