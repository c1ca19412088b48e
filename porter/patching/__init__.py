"""Diff, parse, apply and merge. Bytes in, bytes out."""
