"""The ways in which one call can go without an answer."""

MOST_STRIKES = 20


class Fault(Exception):
    """No answer this time."""

    # How much it counts towards `MOST_STRIKES`, at which a request is given up.
    strikes = 1
    # How many different cases must meet it before the server, and not they, is taken to be down.
    cases_for_outage = 12
    remedy = "See the server's log"


class Unreachable(Fault):
    strikes = 0
    cases_for_outage = 1
    remedy = "Start it again"


class TimedOut(Fault):
    cases_for_outage = 3
    remedy = "Raise TimeoutSeconds"


class Oversized(Fault):
    strikes = MOST_STRIKES
    remedy = "Set MaxTokens"


class Empty(Fault):
    """A first reply with no text, which is either the model's answer or a sign that it is stuck."""

    remedy = "Reload the model with a larger context window"


class Crowded(Fault):
    """Requests that share one context window filled it together."""


class Busy(Fault):
    """The server asks for a wait."""

    cases_for_outage = 3
    remedy = "Raise OutageSeconds to wait longer"

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class RateLimited(Busy):
    """Any request may meet this many times, so it counts against none."""

    strikes = 0
