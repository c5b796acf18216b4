"""The resident process on a lab host. Only `labhand.agent.sdk` is public."""
