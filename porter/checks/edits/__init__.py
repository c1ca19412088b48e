"""Reads what a hand edit does to the tests of a file. The checks in file_checks/ use it."""
