"""The minimum number of applications in a group for its figures not to be suppressed."""

MIN_PROXY_APPLICATIONS = 30  # an expected count, for an estimator that uses the proxy
MIN_REPORTED_APPLICATIONS = 5
MIN_KNOWN_REPAYMENTS = 30  # for a score's AUC or bad rate
MIN_PEER_GAP_APPLICATIONS = 30  # these gaps are ranked without an interval
