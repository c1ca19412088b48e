"""The review page and the pull request summary."""
