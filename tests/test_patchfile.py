"""All of a patch file is read, or the part that is not is named."""

from tfpatch.edits import patchfile

HEADER = "--- a/a.cc\n+++ b/a.cc\n"
HUNK = "@@ -1,2 +1,3 @@\n line 1\n+first\n line 2\n"


def test_a_hunk_keeps_the_function_that_its_header_names():
    patch = HEADER + HUNK + "@@ -8 +9 @@ void Add::Compute(Context* c) {\n-a\n+b\n"
    hunks = patchfile.parse(patch.encode(), "fix.patch")[0].files[0].hunks
    assert [hunk.heading for hunk in hunks] == [b"", b"void Add::Compute(Context* c) {"]
