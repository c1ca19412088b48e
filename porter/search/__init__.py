"""Finds the upstream tests that use an API. Nothing here imports or runs them."""
