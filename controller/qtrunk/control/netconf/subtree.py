"""Subtree filters (RFC 6241 section 6)."""

from qtrunk.control.netconf.wire import BASE, Element, name_of, namespace_of, text_of

_KEYS = ("id", "name", "identifier", "version", "format")


def matches(pattern: Element, element: Element) -> bool:
    """A pattern without a namespace of its own matches in any."""
    return name_of(pattern) == name_of(element) and namespace_of(pattern) in (
        None,
        BASE,
        namespace_of(element),
    )


def prune(data: Element, selection: Element) -> None:
    """Removes from `data` what the filter does not select."""
    whole: set[Element] = set()
    partly: set[Element] = set()
    if len(selection):
        _select(data, selection, whole, partly)
    if data not in whole:
        _keep(data, whole, partly)


def _select(element: Element, pattern: Element, whole: set[Element], partly: set[Element]) -> bool:
    """Marks what the pattern's children select in the element, and says whether that is any."""
    conditions = [part for part in pattern if not len(part) and text_of(part)]
    met = []
    for condition in conditions:
        found = [c for c in element if matches(condition, c) and text_of(c) == text_of(condition)]
        if not found:
            return False
        met += found
    if len(conditions) == len(pattern):
        whole.add(element)
        return True
    whole.update(met)
    selected = bool(met)
    for part in pattern:
        if len(part) or not text_of(part):
            for child in element:
                selected |= matches(part, child) and _select(child, part, whole, partly)
    if selected:
        partly.add(element)
    return selected


def _keep(element: Element, whole: set[Element], partly: set[Element]) -> None:
    for child in list(element):
        if child in partly and child not in whole:
            _keep(child, whole, partly)
        elif child not in whole and name_of(child) not in _KEYS:  # a list's entry keeps its keys
            element.remove(child)
