"""Whether a valid task is also a fair one, and still whole."""
