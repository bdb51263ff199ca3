"""Says how much of a change its segment explains, and whether by its own rate or by its size."""

from headwater.model.causes import Breakdown
from headwater.model.phrases import number, percent

_ALL = 0.85  # of a change: the rest is commonly noise


def is_partial(breakdown: Breakdown | None) -> bool:
    return breakdown is not None and breakdown.rate_share + breakdown.mix_share < _ALL


def mix_shift(breakdown: Breakdown, where: str) -> str:
    return f"the mix shifted: the share where {where} {_weights(breakdown)}"


def shares(breakdown: Breakdown) -> str:
    """Follows a sentence that names the segment."""
    own, mix = (f"{round(each * 100)}%" for each in (breakdown.rate_share, breakdown.mix_share))
    shown = number if breakdown.figure else percent
    rates = f"went from {shown(breakdown.usual_rate)} to {shown(breakdown.rate)}"
    if not breakdown.is_total:
        figure = breakdown.figure or "the share of bad rows"
        rate = f"There, {figure} {rates}, which explains {own} of the change."
        return f"{rate} The segment's share of the whole {_weights(breakdown)}, which explains {mix}."
    if breakdown.rate == breakdown.usual_rate:  # as in a count
        return f"That explains {mix} of the change."
    rate = f"There, {breakdown.figure} for each row {rates}, which explains {own} of the change."
    return f"{rate} The number of rows there explains {mix}."


def _weights(breakdown: Breakdown) -> str:
    before, now = percent(breakdown.usual_weight), percent(breakdown.weight)
    return f"stayed at {now}" if before == now else f"went from {before} to {now}"
