"""A serial console, as a command sees it."""

from labhand.agent.sdk.call import CallTarget


class Console(CallTarget):
    kind = "console"
