"""Makes the agent pass for an earlier release, whose `picture` had one argument fewer."""

import sys

from labhand.agent.sdk import Answer, Data, Host, command

for name, module in list(sys.modules.items()):
    if name.startswith("labhand.") and hasattr(module, "RELEASE"):
        module.RELEASE = "0.0.9"


@command(cannot_prove="Anything.", proves="Nothing.")
async def picture(host: Host, size: int) -> Answer[Data]:
    return Answer("Drawn.", Data())
