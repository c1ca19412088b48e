"""Makes a small script from a failed test, and finds out by running it what the failure shows."""
