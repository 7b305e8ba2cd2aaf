"""The exponential in SQL, for both a term and a link."""

# Some databases stop the whole query at a result that is too small or too large for a double.
EXP_IN_SQL = "CASE WHEN {0} < -708 THEN 0e0 WHEN {0} <= 70978e-2 THEN EXP({0}) END"
