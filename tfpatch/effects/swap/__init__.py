"""Running tests with changed files in place of the wheel's own. plan/swap says what that means.

The entry point is `trial.run`. The installed wheel is never changed.
"""
