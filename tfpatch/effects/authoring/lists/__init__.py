"""The lists in which other tools keep the order of patches: quilt's series and conda's recipes.

Each is read into `Row` values and written from them. A manifest can hold all that the rows say.
"""
