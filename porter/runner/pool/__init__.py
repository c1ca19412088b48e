"""The process pool of `porter test`."""
