"""The public classes and verbs: check the arguments, call down, install the result."""
