"""Reading and writing one Slack thread, within Slack's limits on size and rate."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import ClientError
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient

from labhand.clients.chat.slack import text
from labhand.protocol.results import Attachment

SLACK_ERRORS = (SlackClientError, ClientError, TimeoutError)

_MOST_MESSAGES = 3
_MOST_PAGES = 10
# Slack allows a post a second in each channel, with short bursts, and 50 edits a minute in all.
_POST_EVERY_S, _POSTS_AT_ONCE = 1.0, 3
_EDIT_EVERY_S, _EDITS_AT_ONCE = 1.5, 10
_NO_MENTIONS: dict[str, Any] = {"parse": "none", "link_names": False}

Blocks = Sequence[dict[str, Any]]


def reason(error: Exception) -> str:
    if isinstance(error, SlackApiError) and isinstance(error.response.data, dict):
        return str(error.response.data.get("error"))
    return str(error) or type(error).__name__


class Pace:
    """Spaces out the calls that share a key, after a first burst."""

    def __init__(self) -> None:
        self._free_at: dict[str, float] = {}

    async def turn(self, key: str, every_s: float, burst: int) -> None:
        now = time.monotonic()
        self._free_at = {key: at for key, at in self._free_at.items() if at > now}
        start = self._free_at.get(key, now)
        self._free_at[key] = start + every_s
        await asyncio.sleep(start - now - (burst - 1) * every_s)


@dataclass(frozen=True)
class Thread:
    """`markup` is sent as it is, so must come from `text.escape` or be our own words."""

    api: AsyncWebClient
    pace: Pace
    channel: str
    ts: str

    async def say(self, words: str) -> None:
        """Any text, of any length."""
        messages = list(text.messages(words))
        if len(messages) > _MOST_MESSAGES:
            whole = Attachment("answer.txt", "text/plain", words.encode())
            if await self.upload(whole):
                messages = [messages[0], "The whole answer is in answer.txt, above."]
        for message in messages:
            await self.post(message)

    async def post(self, markup: str, blocks: Blocks | None = None) -> str:
        """The new message's timestamp."""
        await self.pace.turn(self.channel, _POST_EVERY_S, _POSTS_AT_ONCE)
        posted = await self.api.chat_postMessage(
            channel=self.channel,
            thread_ts=self.ts,
            text=markup,
            blocks=blocks,
            # A preview would make Slack fetch whatever link a device had logged.
            unfurl_links=False,
            unfurl_media=False,
            **_NO_MENTIONS,
        )
        return str(posted["ts"])

    async def edit(self, ts: str, markup: str, blocks: Blocks = ()) -> None:
        await self.pace.turn("edits", _EDIT_EVERY_S, _EDITS_AT_ONCE)
        await self.api.chat_update(
            channel=self.channel, ts=ts, text=markup, blocks=list(blocks), **_NO_MENTIONS
        )

    async def whisper(self, user: str, markup: str) -> None:
        await self.api.chat_postEphemeral(
            channel=self.channel, thread_ts=self.ts, user=user, text=markup
        )

    async def upload(self, file: Attachment) -> bool:
        """Whether it worked; if not, the thread is told."""
        try:
            await self.api.files_upload_v2(
                channel=self.channel, thread_ts=self.ts, filename=file.name, file=file.content
            )
        except SLACK_ERRORS as error:
            await self.post(text.escape(f"Slack did not take {file.name}: {reason(error)}."))
            return False
        return True

    async def before(self, ts: str, count: int) -> list[dict[str, Any]]:
        """The thread's first message and the last ones before `ts`, oldest first."""
        first: list[dict[str, Any]] = []
        last: deque[dict[str, Any]] = deque(maxlen=count - 1)
        cursor = None
        for _ in range(_MOST_PAGES):
            page = await self.api.conversations_replies(
                channel=self.channel, ts=self.ts, latest=ts, limit=200, cursor=cursor
            )
            for message in page["messages"]:
                if message["ts"] == self.ts:
                    first = [message]
                elif message["ts"] != ts:
                    last.append(message)
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                break
        return [*first, *last]
