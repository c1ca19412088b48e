"""The rewriter: bytes in, bytes and matches out."""
