"""A workspace on disk: its settings, its three folders, and what porter last wrote."""
