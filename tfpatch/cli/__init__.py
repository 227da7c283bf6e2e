"""The command line. A verb parses its options, calls an action, and prints the result."""
