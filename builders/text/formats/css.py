"""Computes the few CSS properties that decide whether and where text is displayed."""

from collections.abc import Sequence
from typing import Any

import cssselect2
import tinycss2

_PROPERTIES = frozenset({"display", "float", "visibility", "vertical-align"})

type Rule = tuple[Any, dict[str, str]]  # a compiled selector and its declarations


def _parse_declarations(source: Any) -> dict[str, str]:
    return {
        declaration.lower_name: tinycss2.serialize(declaration.value).strip().lower()
        for declaration in tinycss2.parse_blocks_contents(source)
        if declaration.type == "declaration" and declaration.lower_name in _PROPERTIES
    }


def parse_stylesheet(css: str) -> list[Rule]:
    """Return each selector of `css` that sets one of `_PROPERTIES`, with these declarations.

    At-rules are ignored, because they depend on the reading device.
    """
    rules = []
    for rule in tinycss2.parse_stylesheet(css):
        if rule.type == "qualified-rule" and (declarations := _parse_declarations(rule.content)):
            try:
                selectors = cssselect2.compile_selector_list(rule.prelude)
            except cssselect2.SelectorError:  # a browser also skips an invalid rule
                continue
            rules += [(selector, declarations) for selector in selectors]
    return rules


def compute_styles(root: Any, rules: Sequence[Rule]) -> dict[Any, dict[str, str]]:
    """Return the properties that `rules` and `style` attributes set on the elements of `root`."""
    matcher, styles = cssselect2.Matcher(), dict[Any, dict[str, str]]()
    for selector, declarations in rules:
        matcher.add_selector(selector, declarations)
    for wrapper in cssselect2.ElementWrapper.from_html_root(root).iter_subtree() if rules else ():
        for *_, pseudo_element, declarations in matcher.match(wrapper):
            if not pseudo_element:
                styles.setdefault(wrapper.etree_element, {}).update(declarations)
    for element in root.iterfind(".//*[@style]"):
        styles.setdefault(element, {}).update(_parse_declarations(element.get("style")))
    return styles
