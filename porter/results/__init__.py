"""Test outcomes, JUnit files, known failures, and failures grouped by cause."""
