"""Predicts which calls an NPU refuses, and raises the error that hardware raises for them."""
