"""Finds the CUDA references in a file, and the facts around each one."""
