"""Patch sets: from their folders to typed values, in order. Nothing here looks at a tree."""
