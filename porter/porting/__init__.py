"""What `apply`, `save`, `regen` and `status` do to a workspace."""
