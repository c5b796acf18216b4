import os
import threading
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial

import anyio
import httpx2
import mcp_types
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client._memory import InMemoryTransport
from mcp.client.streamable_http import streamable_http_client

from labhand.clients.wiring import Where, login, open_relay
from labhand.relay.mcp.stdio import personal_server
from support.processes import BIN, PATIENCE_S


class McpClient:
    """The MCP SDK's own client, for tests that are not async."""

    def __init__(self, portal, client, tools_changed):
        self.portal = portal
        self.client = client
        self.tools_changed = tools_changed

    def call(self, tool, /, **arguments):
        """The structured result."""
        whole = self.start_call(tool, arguments).result()
        assert whole.is_error == (whole.structured_content["outcome"] != "answered")
        return whole.structured_content

    def start_call(self, tool, arguments, **options):
        """A future of the whole MCP result; cancelling it cancels the call."""
        return self.portal.start_task_soon(
            partial(self.client.call_tool, tool, arguments, **options)
        )

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.session.list_tools).tools}

    def online(self):
        hosts = self.call("list_hosts").get("data", {}).get("hosts", [])
        return {host["host"] for host in hosts if host["online"]}

    def states(self):
        """Each device's state, by its serial."""
        listed = self.call("list_devices").get("data", {}).get("devices", [])
        return {device["serial"]: device["state"] for device in listed}


def stdio(*arguments):
    """`labhand` with these arguments, as a target for `mcp_client`."""
    return StdioServerParameters(
        command=str(BIN / "labhand"), args=list(map(str, arguments)), env=dict(os.environ)
    )


@asynccontextmanager
async def in_process(config=None, agent_config=None):
    """What `labhand serve --stdio` runs, as a target for `mcp_client`.

    A relay's own process spends two seconds on importing the MCP SDK.
    """
    where = Where(config, agent_config)
    async with open_relay(where) as relay:
        if where.relay.broker:
            relay.collect_snapshots()
        async with InMemoryTransport(personal_server(relay, login())) as streams:
            yield streams


@asynccontextmanager
async def with_token(url, token, **http):
    """A relay's URL and a bearer token, as a target for `mcp_client`."""
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE_S * 3, **http) as client,
        streamable_http_client(url, http_client=client) as streams,
    ):
        yield streams


@contextmanager
def mcp_client(target, *, legacy=False, **options):
    tools_changed = threading.Event()

    async def on_message(message):
        if isinstance(message, mcp_types.ToolListChangedNotification):
            tools_changed.set()

    async def listen(client, task_status):
        async with client.listen(tools_list_changed=True) as events:
            task_status.started()
            async for _ in events:
                tools_changed.set()

    @asynccontextmanager
    async def connected():
        era = {"mode": "legacy", "message_handler": on_message} if legacy else {}
        async with Client(target, **era, **options) as client, anyio.create_task_group() as tasks:
            if not legacy:
                await tasks.start(listen, client)
            yield client
            tasks.cancel_scope.cancel()

    with start_blocking_portal() as portal, ExitStack() as stack:
        client = stack.enter_context(portal.wrap_async_context_manager(connected()))
        try:
            yield McpClient(portal, client, tools_changed)
        finally:
            # Closed with no exception in sight, so a failed assertion is not wrapped in groups.
            stack.close()
