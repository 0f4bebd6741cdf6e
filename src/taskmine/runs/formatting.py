"""Functions that format the numbers in reports and audits, for both the terminal and HTML pages."""


def format_points(share: float, signed: bool = False) -> str:
    """Format a fraction as percentage points, with no unit: 0.25 gives "25", or "+25" if `signed`.

    A value below one point keeps a decimal, so that it does not look like zero: 0.004 gives "0.4".
    """
    sign = "+" if signed else ""
    decimals = 1 if 0 < abs(share) < 0.01 else 0
    return f"{100 * share:{sign}.{decimals}f}"


def format_difference(delta: float, low: float, high: float) -> str:
    """Format a difference in pass rate with the bounds of its confidence interval.

    For example, 0.05, -0.03 and 0.13 give "+5 points, from -3 to +13".
    """
    return (
        f"{format_points(delta, signed=True)} points, "
        f"from {format_points(low, signed=True)} to {format_points(high, signed=True)}"
    )


def format_percent(share: float | None) -> str:
    """Format a pass rate as a percentage: 0.25 gives "25%". None, for no graded attempt, gives "no verdict"."""
    if share is None:
        return "no verdict"
    return f"{format_points(share)}%"


def format_amount(value: float | None) -> str:
    """Format a token count, a cost or a number of seconds for display.

    A value of 100 or more is rounded to a whole number: 1234.6 gives "1,235". A smaller value keeps three significant
    digits: 1.2345 gives "1.23". None gives "not collected".
    """
    if value is None:
        return "not collected"
    if value >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.3g}"
