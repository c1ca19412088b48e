"""Reads Python source: its tokens, and the outline of its classes, tests and blocks."""
