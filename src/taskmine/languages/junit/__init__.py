"""Any language whose test command writes JUnit XML. The user's settings give everything, so nothing is detected."""
