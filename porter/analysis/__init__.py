"""Reads Python without running it: names, helpers, data flow, conditions, fixtures and skips."""
