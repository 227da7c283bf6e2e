"""One file for each verb, named as the verb is. Each defines `command`."""
