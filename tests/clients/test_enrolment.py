import base64
import json
import random
import shutil
import signal
import subprocess
import tarfile
import tomllib

from cryptography import x509

from support.processes import agent_process, free_port, run, wait_for
from support.site import running_site


def answers(site):
    done = run("labhand", "call", "audit_log", "--config", site.lab.relay_config)
    return done.returncode == 0


def test_a_public_name_is_in_the_certificates_configs_and_units(tmp_path):
    lab = tmp_path / "a lab"
    assert (
        run("labhand", "init", lab, "--public-name", "lab.example.com", "--websockets").returncode
        == 0
    )
    for certificate in ("broker/broker.crt", "keys/https.crt"):
        parsed = x509.load_pem_x509_certificate((lab / certificate).read_bytes())
        names = parsed.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        assert "lab.example.com" in names.get_values_for_type(x509.DNSName)
    config = tomllib.loads((lab / "relay.toml").read_text())
    assert config["broker"]["address"] == "lab.example.com:8883"
    assert config["http"]["url"] == "https://lab.example.com:8443/mcp"
    assert "listener 443\nprotocol websockets" in (lab / "broker/mosquitto.conf").read_text()
    units = [shutil.copy(unit, tmp_path) for unit in (lab / "services").iterdir()]
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, check=False)
    assert (len(units), done.returncode, done.stderr) == (2, 0, b"")


def test_a_host_can_dial_out_over_websockets(tmp_path):
    port = free_port()
    with running_site(tmp_path, "--websockets", port) as site:
        config = site.lab.enroll(
            "lab-a", site.adb.address, plugins=["probes"], options=["--websockets"]
        )
        assert f'"localhost:{port}"' in config.read_text()
        site.agent(config)
        client = site.client()
        wait_for(lambda: client.call("device_info", device="healthy")["outcome"] == "answered")
        picture = client.start_call("picture", {"size": 300_000}).result().content[1].data
        assert base64.b64decode(picture) == random.Random(300_000).randbytes(300_000)


def test_renewal_locks_nobody_out(site):
    config = site.lab.enroll("lab-a", None)
    certificate = site.lab.folder / "lab/broker/broker.crt"
    before = certificate.read_text(), (config.parent / "keys/tls.crt").read_text()
    bundle = site.lab.folder / "renewed.tar.gz"
    with agent_process(config):
        site.lab.labhand("renew")
        site.lab.labhand("renew", "lab-a", "--output", bundle)
        site.broker.terminate()
        site.broker.wait()
        site.enter(site.lab.broker())
        wait_for(lambda: answers(site), "the host with its old keys")
    with tarfile.open(bundle) as archive:
        keys = [member for member in archive if "/keys/" in member.name]
        for key in keys:
            (site.lab.folder / key.name).write_bytes(archive.extractfile(key).read())
    assert certificate.read_text() != before[0]
    assert (config.parent / "keys/tls.crt").read_text() != before[1]
    site.agent(config)
    wait_for(lambda: answers(site), "the host with its new keys")


def test_rotating_the_relays_key_loses_no_call_and_ends_the_old_key(site):
    config = site.lab.enroll("lab-a", None)
    site.agent(config)
    old_relay = site.client()
    wait_for(old_relay.online)

    def spread():
        shutil.copy(site.lab.folder / "lab/keys/relays.pub", config.parent / "keys")
        assert run("labhand-agent", "reload", "--config", config).returncode == 0

    site.lab.labhand("rotate-key")
    spread()
    site.lab.labhand("rotate-key", "--finish")
    assert old_relay.call("audit_log")["outcome"] == "answered"
    assert answers(site)
    spread()
    wait_for(lambda: "does not trust" in str(old_relay.call("list_hosts")["data"]))
    assert old_relay.call("host_info")["error"]["code"] == "untrusted_relay"
    assert answers(site)


def test_a_host_that_the_broker_denies_says_so_and_joins_once_it_is_allowed(site):
    site.lab.enroll("lab-a", None)
    site.lab.labhand("revoke", "lab-a")
    site.broker.terminate()
    site.broker.wait()
    broker = site.enter(site.lab.broker())
    config = site.lab.enroll("lab-a", None)
    agent = site.agent(config)
    wait_for(lambda: "refuses what this host sends" in config.with_suffix(".log").read_text())
    assert "reload the broker" in " ".join(
        run("labhand-agent", "doctor", "--config", config).stdout.split()
    )

    broker.send_signal(signal.SIGHUP)

    def joins():
        agent.send_signal(signal.SIGHUP)  # It announces itself, as it would at its next heartbeat.
        return answers(site)

    wait_for(joins, "the host")
    assert run("labhand-agent", "doctor", "--config", config).returncode == 0


def test_a_relay_that_the_broker_denies_says_so_until_it_is_allowed(site):
    site.broker.terminate()
    site.broker.wait()
    acl = site.lab.folder / "lab/broker/acl"
    rules = acl.read_text()
    acl.write_text("user nobody\ntopic read nothing\n")
    broker = site.enter(site.lab.broker())
    client = site.client()
    assert "refuses what this relay sends" in client.call("list_hosts")["summary"]
    acl.write_text(rules)
    broker.send_signal(signal.SIGHUP)
    wait_for(lambda: client.call("list_hosts")["outcome"] == "answered", "the relay")


def test_a_missing_folder_of_host_keys_is_not_an_empty_lab(site):
    (site.lab.folder / "lab/hosts").rmdir()
    done = run("labhand", "hosts", "--config", site.lab.relay_config)
    assert (done.returncode, "Check `host_keys`" in done.stderr) == (2, True)


def test_hosts_that_lag_are_flagged_and_two_hosts_can_be_compared(site):
    site.agent(site.lab.enroll("new", site.adb.address, plugins=["probes"]))
    site.agent(site.lab.enroll("old", None, plugins=["older_release"]))

    def hosts():
        return json.loads(site.lab.labhand("hosts", "--json"))["data"]["hosts"]

    wait_for(
        lambda: [(row["host"], row["lags"]) for row in hosts()] == [("new", False), ("old", True)]
    )
    compared = json.loads(site.lab.labhand("capabilities", "--diff", "new", "old", "--json"))
    rows = compared["data"]["differences"]
    assert {"command": "faulty", "new": "yes", "old": "no"} in rows
    assert {"command": "device_info", "new": "yes", "old": "no (unavailable)"} in rows
    assert {"command": "picture padding=", "new": "yes", "old": "no"} in rows
    assert "audit_log" not in [row["command"] for row in rows]

    arguments = ["host=old", "size=1", "padding=x", "--config", site.lab.relay_config]
    assert (
        "no argument 'padding' on old (agent 0.0.9)"
        in run("labhand", "call", "picture", *arguments).stderr
    )
