"""Reading and editing text formats. Bytes go in and come out; no file is touched."""
