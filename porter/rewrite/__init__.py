"""The rewriter: bytes in, bytes and findings out."""
