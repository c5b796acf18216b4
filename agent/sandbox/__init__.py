"""A shell on the lab host that the operating system confines."""
