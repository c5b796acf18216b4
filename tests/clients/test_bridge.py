import os
import signal
import sys

from support import processes
from support.processes import BIN, background, wait_for

SERVER = processes.__file__.replace("processes", "ci_server")
GRANT = '[[grants]]\nactions = ["ci_start_*"]\nwho = ["human:*"]\nunattended = true'


def test_another_servers_tools_get_the_same_grants_and_audit(site):
    folder = site.lab.enroll("services", None, GRANT).parent
    site.agent(site.lab.enroll("lab-a", None))
    (folder / "bridge.toml").write_text(f"""
agent_config = "agent.toml"
servers.ci = {{ command = ["{sys.executable}", "-P", "{SERVER}"], reads = ["get*"] }}
servers.gone = {{ command = ["no-such-program"] }}
""")
    site.enter(
        background([BIN / "labhand", "bridge", "--config", folder / "bridge.toml"], folder / "log")
    )
    client = site.client()
    wait_for(lambda: "ci_get_build" in client.tools())

    def build():
        return client.call("ci_get_build", job={"name": "nightly"}, host_="runner-1")

    assert build()["data"]["text"].startswith("nightly passed on runner-1")
    assert client.call("ci_get_build", job={"name": 5})["error"]["code"] == "bad_argument"
    assert client.call("ci_get_error")["outcome"] == "failed"

    # Whatever the server hints, it is a write.
    assert client.tools()["ci_start_build"].annotations.read_only_hint is False
    assert client.call("ci_delete_build")["error"]["code"] == "not_granted"
    assert client.call("ci_start_build", job="nightly")["outcome"] == "answered"
    assert (folder / "started").read_text() == "nightly"
    assert site.recorded(
        command="ci_start_build", caller="human:", recorded_by="['relay', 'agent']"
    )

    described = client.call("describe_host", host="services")["data"]
    assert "gone_*" in [row["name"] for row in described["withheld"]]
    assert "host_info" not in [row["name"] for row in described["commands"]]

    client.call("ci_get_more_tools")
    wait_for(lambda: "ci_get_news" in client.tools())

    os.kill(int(build()["data"]["text"].split()[-1]), signal.SIGKILL)
    wait_for(lambda: build()["outcome"] == "no_answer")
    wait_for(lambda: build()["outcome"] == "answered", "the server to be started again")
