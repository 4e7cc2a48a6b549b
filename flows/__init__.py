"""The order of the steps, and the Prefect flows that run them."""

import os

# Prefect reports usage unless both are set before it loads. Neither setting covers the other.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
