"""What `porter check` looks for. Nothing here imports torch or runs a test file."""
