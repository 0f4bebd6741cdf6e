"""Translating Poetry's version constraints, such as `^1.2`, into the standard forms that uv reads.

poetry-core is slow to load, so it is imported only for a constraint that is not standard already.
"""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

# A caret or tilde before a wildcard, as in `^1.*`. Poetry refuses the wildcard, but the meaning is plain without it.
_NEEDLESS_WILDCARD = re.compile(r"^([\^~][\d. ]+)\.\*$")


def to_specifier(constraint: str) -> str:
    """Return a Poetry constraint as a PEP 440 specifier: `^1.2` gives `>=1.2,<2.0`.

    PEP 440 cannot express "or", so `^1 || ^3` gives one range from the lowest bound to the highest. The result is empty
    if the constraint allows any version or is malformed.
    """
    clauses = [constraint] if "|" in constraint else constraint.split(",")
    specifiers = [_translate_clause(clause.strip()) for clause in clauses]
    return ",".join(specifier for specifier in specifiers if specifier)


def to_python_marker(constraint: str) -> str:
    """Return a Poetry constraint on Python's version as a marker: `<3.8` gives `python_version < "3.8"`.

    The result is empty if the constraint allows any version or is malformed.
    """
    if not constraint:
        return ""

    from poetry.core.constraints.version import parse_constraint
    from poetry.core.packages.utils.utils import create_nested_marker

    try:
        allowed = parse_constraint(constraint)
    except ValueError:
        return ""
    if allowed.is_empty():
        return 'python_version < "0"'
    return create_nested_marker("python_version", allowed)


def _translate_clause(clause: str) -> str:
    if clause == "*":
        return ""
    try:
        return str(SpecifierSet(clause))
    except InvalidSpecifier:
        return _translate_with_poetry(_NEEDLESS_WILDCARD.sub(r"\1", clause))


def _translate_with_poetry(constraint: str) -> str:
    from poetry.core.constraints.version import Version, VersionRange, parse_constraint

    try:
        allowed = parse_constraint(constraint)
    except ValueError:
        return ""
    if allowed.is_any() or allowed.is_empty():
        return ""
    if isinstance(allowed, Version):
        return f"=={allowed}"
    if "||" in str(allowed):
        lowest, *_, highest = allowed.flatten()
        allowed = VersionRange(lowest.min, highest.max, lowest.include_min, highest.include_max)
    if allowed.is_any():
        return ""
    if "dev" in constraint:
        return str(allowed)
    # Poetry starts `1.*` at `1.dev0`, and uv takes such a bound as permission to install pre-releases.
    return str(allowed).replace(".dev0", "")
