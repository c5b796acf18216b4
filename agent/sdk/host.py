"""The lab host, as a command sees it."""

from labhand.agent.sdk.call import CallTarget


class Host(CallTarget):
    """The target of a command that is about no one device."""

    kind = "host"
