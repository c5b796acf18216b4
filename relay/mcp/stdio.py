"""MCP on standard input and output, for a client that starts the relay itself."""

from mcp.server.stdio import stdio_server

from labhand.protocol.messages import Caller
from labhand.relay.calls import Clearance
from labhand.relay.mcp.server import McpServer, client_name
from labhand.relay.relay import Relay


def personal_server(relay: Relay, login: str) -> McpServer:
    """The model in a person's client acts as that person."""
    return McpServer(
        relay, lambda context: (Caller("human", login, via=client_name(context)), Clearance())
    )


async def serve_stdio(relay: Relay, login: str) -> None:
    server = personal_server(relay, login)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
