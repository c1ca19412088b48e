"""Finds the CUDA references that keep code from running on an NPU, with no skip to show it."""
