"""The model and Slack libraries are optional, so the commands import them only when they run."""

from importlib.util import find_spec

from labhand.protocol.problems import SetupError

_MODULES = ("aiohttp", "anthropic", "openai", "pydantic_ai", "slack_bolt")


def require_chat_extra() -> None:
    if not all(map(find_spec, _MODULES)):
        raise SetupError(
            'This needs the chat extra. In your clone of labhand, run: pip install ".[chat]"'
        )
