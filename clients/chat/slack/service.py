"""Starting the bot: checking its relay and its tokens, then listening in Socket Mode."""

import asyncio
import logging
import os
import re
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient

from labhand.clients.chat.assistant import Assistant
from labhand.clients.chat.settings import ChatSettings, RelaySettings, secret
from labhand.clients.chat.slack.bot import Bot
from labhand.clients.chat.slack.buttons import NO, YES
from labhand.clients.chat.slack.people import Workspace
from labhand.clients.chat.slack.thread import SLACK_ERRORS, reason
from labhand.clients.chat.transcripts import Transcripts
from labhand.clients.relay_access import RelayAccess
from labhand.protocol.problems import SetupError

log = logging.getLogger(__name__)

_FORGET_EVERY_S = 3600


async def serve_slack(settings: ChatSettings, assistant: Assistant) -> None:
    """Until SIGTERM or SIGINT."""
    slack = settings.slack
    bot_token = _token("SLACK_BOT_TOKEN", "bot_token_file", slack.bot_token_file, "xoxb-")
    app_token = _token("SLACK_APP_TOKEN", "app_token_file", slack.app_token_file, "xapp-")
    relay = await _checked_relay(settings.relay)
    api = AsyncWebClient(bot_token, base_url=slack.api_url)
    api.retry_handlers.append(AsyncRateLimitErrorRetryHandler(max_retry_count=5))
    workspace = await _sign_in(api, app_token)
    transcripts = Transcripts(settings.transcripts)
    bot = Bot(api, workspace, slack, assistant, relay, transcripts)

    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    handler: Any = AsyncSocketModeHandler(_app(api, bot), app_token)
    try:
        await handler.connect_async()
        log.info("Listening to Slack as %s.", workspace.bot_user)
        while not stopping.is_set():
            await asyncio.to_thread(transcripts.forget_old)
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), _FORGET_EVERY_S)
    finally:
        await handler.close_async()


def _app(api: AsyncWebClient, bot: Bot) -> AsyncApp:
    """Bolt acknowledges an event before its listener runs, so a slow answer is not redelivered."""

    async def on_press(ack: Callable[[], Awaitable[Any]], body: dict[str, Any]) -> None:
        await ack()
        await bot.on_press(body)

    os.environ.pop("SLACK_BOT_TOKEN", None)  # Or Bolt warns that it has the token twice.
    app = AsyncApp(client=api, request_verification_enabled=False)
    app.event("app_mention")(bot.on_message)
    app.event("message")(bot.on_message)
    app.action(re.compile(f"{YES}|{NO}"))(on_press)
    return app


def _token(variable: str, key: str, file: Path | None, prefix: str) -> str:
    token = secret(variable, file)
    if token is None or not token.startswith(prefix):
        raise SetupError(
            f"The bot needs Slack's {prefix}… token. Set {variable}, or `{key}` under [slack]."
        )
    return token


async def _checked_relay(settings: RelaySettings) -> RelayAccess:
    if settings.url is None or settings.token is None:
        raise SetupError(
            "The bot needs a relay that serves HTTP. Set LABHAND_URL to its address, and "
            "LABHAND_TOKEN to what `labhand token create service:slack --delegate` prints."
        )
    relay = RelayAccess(settings.url, "labhand slack", settings.token, delegates=True)
    async with relay.connect():
        return relay


async def _sign_in(api: AsyncWebClient, app_token: str) -> Workspace:
    try:
        me = await api.auth_test()
        # Socket Mode would try a bad token again for ever.
        await api.apps_connections_open(app_token=app_token)
    except SLACK_ERRORS as error:
        raise SetupError(
            f"Cannot sign in to Slack: {reason(error)}. Check both tokens, and the network."
        ) from error
    return Workspace(str(me["team_id"]), me["enterprise_id"], str(me["user_id"]))
