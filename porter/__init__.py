"""Port PyTorch's CUDA tests to Ascend NPUs."""

__version__ = "0.3.0"
