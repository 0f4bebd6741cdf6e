"""Programs for developing taskmine. They are not installed with it."""
