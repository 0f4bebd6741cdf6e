"""The HTML pages that taskmine writes as files: the report, the audit and the review of candidates."""
