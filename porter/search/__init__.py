"""Finds the tests that use an API. Nothing here imports or runs them."""
