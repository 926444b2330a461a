"""Comparing identities, each a JSON object of facts about a model's weights, or empty."""

import json


def is_refinement(earlier: str, now: str) -> bool:
    """Return whether `now` holds every fact of `earlier`, so that both describe one model."""
    if not earlier or earlier == now:
        return True
    try:
        return bool(json.loads(earlier).items() <= json.loads(now).items())
    except (ValueError, AttributeError):
        # An empty `now`, or a version that a function or a backend gave as plain text.
        return False
