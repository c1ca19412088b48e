"""The steps that work on a whole file, after the rules have seen each reference."""
