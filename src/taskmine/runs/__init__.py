"""Episodes, their statistics and the report."""
