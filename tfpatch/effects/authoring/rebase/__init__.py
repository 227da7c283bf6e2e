"""`rebase`: porting a set to another release. Start at `rebasing`, which calls `porter`."""
