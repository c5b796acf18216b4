import asyncio
import gc
import json
import re
import subprocess
import urllib.error
import urllib.request

import jsonschema
import pytest
from mcp import Client
from mcp.server.session import ServerSession

from labhand.clients.wiring import Where, open_relay
from labhand.relay.mcp.stdio import personal_server
from support.lab import local_http_relay
from support.mcp_client import mcp_client, stdio
from support.processes import BIN, PATIENCE_S, run


@pytest.fixture(scope="module")
def url(lab, tmp_path_factory):
    with local_http_relay(lab, tmp_path_factory.mktemp("http")) as url:
        yield url


@pytest.mark.parametrize("legacy", [False, True], ids=["modern", "handshake"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_clients_of_both_eras_get_a_diagnosis(lab, url, transport, legacy):
    target = url if transport == "http" else stdio("serve", "--stdio", "--agent-config", lab.config)
    with mcp_client(target, legacy=legacy) as client:
        assert (client.client.protocol_version < "2026") == legacy
        assert client.client.server_capabilities.tools.list_changed
        arguments = {"device": "disabled", "package": "com.example.tv"}
        whole = client.start_call("diagnose_launch", arguments).result()
    assert whole.structured_content["data"]["cause"] == "disabled"
    assert json.loads(whole.content[0].text) == whole.structured_content
    assert set(whole.structured_content["source"]) >= {
        "host",
        "device",
        "kind",
        "observed_at",
        "ran",
    }


def test_every_tool_suits_the_strictest_clients(lab):
    for name, tool in lab.tools().items():
        assert re.fullmatch("[a-z][a-z0-9_]{0,39}", name)
        assert tool.description.startswith("Cannot prove: ")
        assert len(tool.description) <= 2048
        assert tool.annotations.read_only_hint
        assert tool.input_schema["type"] == "object"
        assert not re.search(r'"(\$ref|anyOf|oneOf|allOf)"', json.dumps(tool.input_schema))
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        jsonschema.Draft202012Validator.check_schema(tool.output_schema)


def test_the_relays_config_adds_rules_and_sets_budgets(start_lab):
    lab = start_lab(
        plugins=["probes"],
        relay_config='tools.app_logs.rules = ["Rack 2 logs nothing."]\ntools.wait.budget_s = 0.3',
    )
    assert lab.tools()["app_logs"].description.endswith("In this lab: Rack 2 logs nothing.")
    result = lab.start_call("wait", {}).result(timeout=20).structured_content
    assert result["outcome"] == "no_answer"


def test_tools_narrows_both_the_list_and_what_can_be_called(lab):
    serve = stdio("serve", "--stdio", "--agent-config", lab.config, "--tools", "list_d*,app_info")
    with mcp_client(serve) as client:
        assert set(client.tools()) == {"list_devices", "app_info"}
        assert client.call("device_info", device="healthy")["outcome"] == "refused"


def test_settings_for_a_tool_that_no_host_has_are_pointed_out(lab, tmp_path):
    config = tmp_path / "relay.toml"
    tables = "[tools.app_log]\n[tools.app_info]\n[tools.reboot_device]"
    config.write_text(f'agent_config = "{lab.config}"\n{tables}')
    (warning,) = run(
        "labhand", "serve", "--stdio", "--config", config, input=""
    ).stderr.splitlines()
    assert "[tools.app_log]. Did you mean app_logs" in warning


def test_nothing_is_kept_of_a_session_that_has_ended(lab):
    def sessions():
        gc.collect()
        return sum(type(each) is ServerSession for each in gc.get_objects())

    async def scene():
        async with open_relay(Where(agent_config=lab.config)) as relay:
            server, before = personal_server(relay, "ann"), sessions()
            for _ in range(10):
                async with Client(server, mode="legacy") as client:
                    await client.call_tool("list_hosts", {})
            return sessions() - before

    assert asyncio.run(scene()) < 5


def test_http_stays_on_loopback(lab):
    done = run("labhand", "serve", "--http", "0.0.0.0:0", "--agent-config", lab.config)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "127.0.0.1" in done.stderr


@pytest.mark.parametrize(("header", "status"), [("Host", 421), ("Origin", 403)])
def test_a_web_page_cannot_reach_the_relay(url, header, status):
    headers = {header: "http://evil.example", "Content-Type": "application/json"}
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(urllib.request.Request(url, b"{}", headers))
    assert refusal.value.code == status


def test_without_a_token_nobody_can_act_for_another(lab):
    call = lab.start_call("list_hosts", {}, meta={"labhand/on_behalf_of": "human:ann"})
    assert call.result().structured_content["error"]["code"] == "cannot_delegate"


def test_stdio_takes_files_as_well_as_pipes(lab, tmp_path):
    client = {"name": "é" * 100_000, "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    (tmp_path / "in").write_text(json.dumps(request, ensure_ascii=False))
    serve = [BIN / "labhand", "serve", "--stdio", "--agent-config", lab.config]
    with (tmp_path / "in").open() as asked, (tmp_path / "out").open("w") as answered:
        subprocess.run(serve, stdin=asked, stdout=answered, timeout=PATIENCE_S, check=True)
    assert json.loads((tmp_path / "out").read_text())["result"]["serverInfo"]["name"] == "labhand"
