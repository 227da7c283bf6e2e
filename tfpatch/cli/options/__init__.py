"""The options that several verbs share, in groups that reach a verb as one typed value."""
