"""Running ported tests."""
