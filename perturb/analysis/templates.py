"""Reads and renames the words inside the tags of Jinja and Django templates."""

import re
from collections.abc import Iterator, Mapping

from taskmine.tasks.twins.patterns import NAME

# `{{ order.total }}` or `{% if order.paid %}`. The limit keeps a tag that is never closed from making the search slow.
_TAG = re.compile(r"(?s)\{\{.{0,2000}?\}\}|\{%.{0,2000}?%\}")
# Inside a tag: a quoted string, a name after a dot, or any other name.
_TOKEN = re.compile(rf""""[^"]*"|'[^']*'|(?<=[\w)\]]\.)(?P<attribute>{NAME})|{NAME}""")


def words_in_tags(template: str) -> Iterator[str]:
    """Yield every word inside the `{{ ... }}` and `{% ... %}` tags of a Jinja or Django template."""
    for tag in _TAG.findall(template):
        yield from re.findall(NAME, tag)


def attributes_and_other_words(template: str) -> tuple[set[str], set[str]]:
    """Return two sets of words from a template's tags: the attributes (names after a dot), and all the others.

    `{{ order.total|default("none") }}` gives `{"total"}` and `{"order", "default", "none"}`.
    """
    attributes = set()
    other_words = set()
    for tag in _TAG.findall(template):
        for token in _TOKEN.finditer(tag):
            if token["attribute"]:
                attributes.add(token["attribute"])
            else:
                other_words.update(re.findall(NAME, token[0]))
    return attributes, other_words


def rename_attributes(template: str, new_names: Mapping[str, str]) -> str:
    """Rename the attributes in a template's tags, such as `total` in `{{ order.total }}`, and return the new text.

    `new_names` maps old names to new. Other attributes stay unchanged.
    """

    def rename_token(token: re.Match[str]) -> str:
        if token["attribute"]:
            return new_names.get(token[0], token[0])
        return token[0]

    return _TAG.sub(lambda tag: _TOKEN.sub(rename_token, tag[0]), template)
