"""How the figures of reports and audits are written as text, in the terminal and on pages alike."""


def format_points(share: float, signed: bool = False) -> str:
    """Write a share as percentage points, with no unit: 0.25 becomes "25", or "+25" if `signed`.

    Less than one point keeps a decimal, since rounding it away would make a bound look as if it touched zero.
    """
    sign = "+" if signed else ""
    decimals = 1 if 0 < abs(share) < 0.01 else 0
    return f"{100 * share:{sign}.{decimals}f}"


def format_difference(delta: float, low: float, high: float) -> str:
    """Write a difference in pass rate with its interval, such as "+5 points, from -3 to +13"."""
    return (
        f"{format_points(delta, signed=True)} points, "
        f"from {format_points(low, signed=True)} to {format_points(high, signed=True)}"
    )


def format_percent(share: float | None) -> str:
    """Write a pass rate as a percentage. None, which means that no episode was graded, becomes "no verdict"."""
    if share is None:
        return "no verdict"
    return f"{format_points(share)}%"


def format_amount(value: float | None) -> str:
    """Write tokens, cost or seconds: whole from 100 up, else to three digits. None becomes "not collected"."""
    if value is None:
        return "not collected"
    if value >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.3g}"
