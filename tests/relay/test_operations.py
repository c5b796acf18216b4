import json
import signal
import subprocess

import httpx2
import pytest

from faults.rig import call_body
from support.mcp_client import mcp_client
from support.processes import BIN, PATIENCE_S, printed_by, wait_for


def test_health_metrics_logs_and_a_clean_end(site, monkeypatch):
    monkeypatch.setenv("LABHAND_LOG_FORMAT", "json")
    config = site.lab.enroll("lab-a", site.adb.address)
    site.agent(config)
    url = site.http_relay()

    def get(path):
        return httpx2.get(url.replace("/mcp", path))

    with mcp_client(url) as client:
        wait_for(lambda: "device_info" in client.tools())
        client.call("device_info", device="healthy")
        client.call("made_up\nINFO forged")
        assert (get("/healthz").status_code, get("/readyz").status_code) == (200, 200)
        metrics = get("/metrics").text
        client.call("device_info", device="offline")
        site.broker.kill()
        wait_for(lambda: get("/readyz").status_code == 503)
        assert get("/healthz").status_code == 200
        client.call("app_info", device="healthy", package="last.call")
    site.relay.send_signal(signal.SIGTERM)
    assert site.relay.wait() == 0
    assert site.audit("--reads", "--tool", "app_info")

    assert 'labhand_calls_total{outcome="answered",tool="device_info"} 1.0' in metrics
    assert 'labhand_calls_total{outcome="refused",tool="unknown"} 1.0' in metrics
    assert 'labhand_hosts{state="online"} 1.0' in metrics
    assert "lab-a" not in metrics

    def ids(log):
        lines = map(json.loads, log.read_text().splitlines())
        return [line["request_id"] for line in lines if line.get("code") == "device_offline"]

    (relay_log,) = site.lab.folder.glob("relay-*.log")
    assert len(ids(relay_log)) == 1
    assert ids(relay_log) == ids(config.with_suffix(".log"))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_relay_on_stdio_ends_its_calls_and_its_trail_at_a_signal(start_lab, stop):
    lab = start_lab()
    serve = [BIN / "labhand", "serve", "--stdio", "--agent-config", lab.config]
    with (
        lab.adb.respond("healthy", ["logcat"], hang=True),
        subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as relay,
    ):
        relay.stdin.write(call_body("device_logs", {"device": "healthy"})[0] + b"\n")
        relay.stdin.flush()
        wait_for(lambda: any(call.argv[0] == "logcat" for call in lab.adb.calls), "the read")
        relay.send_signal(stop)
        assert relay.wait(PATIENCE_S) == 0
    asked = ["audit", "--reads", "--tool", "device_logs", "--json", "--agent-config", lab.config]
    (entry,) = json.loads(printed_by(*asked))["data"]["entries"]
    assert (entry["outcome"], entry["recorded_by"][0]) == ("cancelled", "relay")
