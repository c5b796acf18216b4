"""The lab host's confined shell, as a command sees it."""

from labhand.agent.sdk.host import Host


class Shell(Host):
    pass
