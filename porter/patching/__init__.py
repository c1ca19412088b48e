"""Makes, parses, applies and merges diffs. It works on bytes, and touches no file."""
