"""Tasks: their records, validation, packaging and grading."""
