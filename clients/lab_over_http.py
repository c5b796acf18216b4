"""The Python client's way to a relay that runs elsewhere."""

import base64
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import unquote

import httpx2
import mcp_types as types
import msgspec
from mcp import Client, MCPError

from labhand.clients import remote
from labhand.protocol.problems import NoAnswer, SetupError
from labhand.protocol.results import Attachment, Result, Source
from labhand.protocol.version import RELEASE


class RemoteRelay:
    def __init__(self, client: Client, url: str) -> None:
        self._client, self._url = client, url

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[Result, list[Attachment]]:
        try:
            answer = await self._client.call_tool(tool, arguments)
        except MCPError as error:
            silence = NoAnswer(
                "relay_unreachable",
                f"The relay at {self._url} gave no result ({error}). A write may have run.",
                "Check that the relay runs, and that the token is still good.",
            )
            return Result.from_problem(silence, Source()), []
        attachments = [_attachment(part) for part in answer.content if part.type != "text"]
        return msgspec.convert(answer.structured_content, Result), attachments

    async def tools(self) -> dict[str, str]:
        return {tool.name: tool.description or "" for tool in await remote.all_tools(self._client)}


@asynccontextmanager
async def remote_relay(
    url: str, token: str | None, confirm: Callable[[str], Awaitable[bool]] | None
) -> AsyncIterator[RemoteRelay]:
    async def elicit(_context: object, form: types.ElicitRequestParams) -> types.ElicitResult:
        if confirm and await confirm(form.message):
            return types.ElicitResult(action="accept", content={"confirm": True})
        return types.ElicitResult(action="decline")

    options = {
        "client_info": types.Implementation(name="python", version=RELEASE),
        "elicitation_callback": elicit if confirm else None,
    }
    try:
        async with remote.connect(url, token, None, **options) as client:
            yield RemoteRelay(client, url)
    except* (MCPError, httpx2.HTTPError, httpx2.InvalidURL) as errors:
        raise SetupError(
            f"Cannot use the relay at {url}. Check that it runs, that the URL ends in /mcp, and "
            "that the token is good."
        ) from errors


def _attachment(part: Any) -> Attachment:
    if part.type == "image":  # MCP gives an image no name.
        name = f"image.{part.mime_type.partition('/')[2]}"
        return Attachment(name, part.mime_type, base64.b64decode(part.data))
    name = unquote(str(part.resource.uri).partition(":")[2])
    return Attachment(name, part.resource.mime_type, base64.b64decode(part.resource.blob))
