"""A pytest plugin that lets the public Array API test suite run on several ranks.

The ranks must draw the same examples. Derandomising is not enough: Hypothesis also steers by the
clock, in its health checks, deadlines and shrinking, and by its database.
"""

from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "lockstep",
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("lockstep")
