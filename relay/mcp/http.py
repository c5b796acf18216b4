"""MCP over streamable HTTP."""

import ipaddress
import logging
import os
import socket

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings

from labhand.protocol.messages import Caller
from labhand.protocol.problems import SetupError
from labhand.protocol.settings import Address
from labhand.relay.mcp.server import McpServer, client_name
from labhand.relay.relay import Relay

log = logging.getLogger(__name__)


def listen(address: Address) -> socket.socket:
    if not _is_loopback(address.host):
        raise SetupError(
            f"The relay does not authenticate HTTP callers, so it will not listen on {address}. "
            f"Use 127.0.0.1:{address.port}."
        )
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise SetupError(f"Cannot listen on {address}: {reason}. Choose another port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_http(relay: Relay, listener: socket.socket, address: Address, login: str) -> None:
    server = McpServer(relay, lambda context: Caller("human", login, via=client_name(context)))
    bound = address.with_port(listener.getsockname()[1])
    names = {str(bound), *(f"{name}:{bound.port}" for name in ("localhost", "127.0.0.1", "[::1]"))}
    # A web page that the user visits can reach loopback too.
    security = TransportSecuritySettings(
        allowed_hosts=sorted(names), allowed_origins=sorted(f"http://{name}" for name in names)
    )
    app = server.streamable_http_app(transport_security=security)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    log.info("Serving MCP at http://%s/mcp", bound)
    await uvicorn.Server(config).serve([listener])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
