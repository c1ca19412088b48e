"""One module a verb: arguments in, one call down, output out."""
