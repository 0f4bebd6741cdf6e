"""The rules of grading. They need only Python 3.6 and its standard library, so an export can carry them."""
