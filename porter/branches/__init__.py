"""Keeps release branches in step: `porter branches` compares them, and `porter pick` copies."""
