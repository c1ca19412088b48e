"""Imports and exports a tree of plain patches, such as Ascend's test_upstream/."""
