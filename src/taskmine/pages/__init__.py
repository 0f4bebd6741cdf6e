"""The HTML pages that taskmine writes as files."""
