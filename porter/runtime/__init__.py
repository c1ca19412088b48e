"""The patch layer over torch and torch_npu."""
