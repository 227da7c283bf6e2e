"""Read the names that a C++ declaration gives."""

from tfpatch.plan.swap.lines.cpp_outline import IDENTIFIER, MACRO_NAME, Kind, Node, Outline

_AFTER_A_NAME = (b"=", b";", b",", b"(", b"[", b"{", b":")
_OPENERS = (b"(", b"[", b"{", b"<")
_CLOSERS = (b")", b"]", b"}", b">")


def declared(outline: Outline, node: Node) -> list[int]:
    """Return the indices of the words that name what a node declares."""
    if node.kind is Kind.MACRO:
        return node.own[:1]
    if node.kind not in (Kind.CLASS, Kind.DECLARATION):
        return []
    texts = outline.texts(node)
    if texts[0] == b"enum":
        return _enumerators(node, texts)

    outer = _outer_words(node, texts)
    if node.kind is Kind.DECLARATION and MACRO_NAME.fullmatch(texts[0]) and texts[1:2] == [b"("]:
        return []  # a macro's call
    if texts[0] in (b"template", b"extern") and b"template" in texts[:2] and texts[1:2] != [b"<"]:
        return []  # an explicit instantiation, of which the name's uses say nothing

    names: list[int] = []
    for position, (index, text) in enumerate(outer):
        following = [later for _, later in outer[position + 1 : position + 3]] or [b";"]
        # An annotation may follow a member, as in `int size_ TF_GUARDED_BY(mu_);`.
        is_annotated = following[1:] == [b"("] and following[0].endswith(b"GUARDED_BY")
        ends_name = following[0] in (*_AFTER_A_NAME, b"final") or is_annotated
        follows_comma = outer[position - 1][1] == b"," and node.kind is Kind.DECLARATION
        if IDENTIFIER.fullmatch(text) and ends_name and (not names or follows_comma):
            names.append(index)
    return names


def classes_around(outline: Outline, node: Node) -> set[bytes]:
    """Return the names of the classes whose members code in this node may use unqualified."""
    names = set()
    for outer in [node, *node.ancestors()]:
        texts = outline.texts(outer) if outer.kind in (Kind.CLASS, Kind.FUNCTION) else []
        if outer.kind is Kind.FUNCTION and b"(" in texts:
            texts = texts[: texts.index(b"(")]  # such as `void Op<T>::Compute`
        names.update(texts)
    return names


def _enumerators(node: Node, texts: list[bytes]) -> list[int]:
    names = []
    for position in range(1, len(texts)):
        is_name = texts[position - 1] in (b"enum", b"class", b"{", b",")
        if is_name and IDENTIFIER.fullmatch(texts[position]) and texts[position] != b"class":
            names.append(node.own[position])
    return names


def _outer_words(node: Node, texts: list[bytes]) -> list[tuple[int, bytes]]:
    """Return the words outside brackets, with the opening ones, but for `<`."""
    outer = []
    depth = 0
    for index, text in zip(node.own, texts, strict=True):
        if depth == 0 and text != b"<":
            outer.append((index, text))
        if text in _OPENERS:
            depth += 1
        elif text in _CLOSERS:
            depth = max(depth - 1, 0)
    return outer
