"""Any language whose runner writes JUnit XML, as the `junit` setting describes it."""
