"""The only writer of a user's tree: all or nothing, and with their own edits kept."""
