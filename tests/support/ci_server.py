"""Somebody else's MCP server, written the usual way, for the bridge to bridge."""

import os
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("ci")


class Job(BaseModel):
    name: str


@server.tool()
def getBuild(job: Job, host: str | None = None) -> str:
    """The last build of a job."""
    return f"{job.name} passed on {host}; pid {os.getpid()}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def start_build(job: str) -> str:
    Path("started").write_text(job)
    return "queued"


@server.tool()
def delete_build() -> str:
    return "deleted"


@server.tool()
def get_error() -> str:
    raise ValueError("no such job")


@server.tool()
async def get_more_tools(context: Context) -> str:
    server.add_tool(lambda: "new", name="get_news")
    await context.notify_tools_changed()
    return "added"


server.run()
