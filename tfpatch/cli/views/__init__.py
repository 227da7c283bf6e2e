"""The results that several verbs share, each as text and as JSON."""
