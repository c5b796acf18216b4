"""From settings to a model. Each provider's library is slow to import, so only one is."""

import pydantic_ai
from pydantic_ai.models import Model

from labhand.clients.chat.settings import ModelSettings, secret, usual_file
from labhand.protocol.problems import SetupError

pydantic_ai.BANNER_ENABLED = False

_HOW_TO_SET_ONE = """\
No model is configured. Set one of:
  LABHAND_MODEL=anthropic:NAME  ANTHROPIC_API_KEY=…
  LABHAND_MODEL=openai:NAME     OPENAI_API_KEY=…
  LABHAND_MODEL=openai:NAME     LABHAND_MODEL_URL=http://localhost:8080/v1   (a local server)
or put `name` and `url` under [model] in {file}."""


def open_model(settings: ModelSettings) -> Model:
    if settings.name is None:
        raise SetupError(_HOW_TO_SET_ONE.format(file=usual_file()))
    provider, _, name = settings.name.partition(":")
    variable = f"{provider.upper()}_API_KEY"
    key = secret(variable, settings.key_file)
    if key is None and settings.url is None:
        raise SetupError(
            f"{settings.name} needs a key. Set {variable}, or LABHAND_MODEL_URL for a local server."
        )
    key = key or "none"  # A local server needs none, but the libraries insist.
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=settings.url))
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIChatModel(name, provider=OpenAIProvider(api_key=key, base_url=settings.url))
