"""/healthz, /readyz and /metrics. They need no token, and name no host, box or person."""

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from labhand.relay.metrics import Metrics
from labhand.relay.relay import Relay


def operations_routes(relay: Relay) -> list[Route]:
    metrics = Metrics(relay)

    async def health(_request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readiness(_request: Request) -> Response:
        trouble = relay.link.trouble
        return PlainTextResponse(f"{trouble.code}\n", 503) if trouble else PlainTextResponse("ok\n")

    async def scrape(_request: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return [Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", scrape)]
