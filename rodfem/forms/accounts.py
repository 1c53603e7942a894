"""The quantities that terms sum over a model, and their places in a row of totals."""

from itertools import accumulate

#: Where the work of a term is booked in the energy ledger.
ACCOUNTS = ("actuation", "external", "gravity", "viscous", "drag", "friction", "contact")
LOSSES = ("viscous", "drag", "friction", "contact")
#: With their sizes.
TOTALS = {
    **dict.fromkeys((*ACCOUNTS, "kinetic", "elastic", "potential"), 1),
    **dict.fromkeys(("momentum", "angular_momentum", "first_moment"), 3),
    "mass": 1,
}
TOTAL_PLACES = dict(zip(TOTALS, accumulate(TOTALS.values(), initial=0)))
TOTAL_COUNT = sum(TOTALS.values())
