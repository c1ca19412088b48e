"""The work of `apply`, `save`, `regen`, `resolve` and `status`."""
