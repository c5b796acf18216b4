"""Every hog here stops by itself, at a size that is harmless if its limit fails."""

import json
import subprocess
import uuid

import pytest

from support.processes import wait_for

pytestmark = pytest.mark.xdist_group("sandbox")


def is_running(mark):
    return mark in subprocess.check_output(["ps", "-eo", "args"], text=True)


@pytest.fixture
def nap():
    """A sleep that outlasts `wait_for`, and that no other command line holds."""
    return f"sleep 55.{uuid.uuid4().int % 10**9}"


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("grep -c canary {folder}/plain.txt", "1\n"),
        ("seq 4 | awk '{{ sum += $1 }} END {{ print sum }}'", "10\n"),
        ("df --output=target . | head -n1", "Mounted on\n"),
        ("python3 -c 'import asyncio; print(asyncio.run(asyncio.sleep(0, 42)))'", "42\n"),
        ("python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'", "[1]\n"),
        ("diff <(echo a) <(echo a) && cat <<<今晚 >/dev/stdout", "今晚\n"),
        ("mkdir -p a/b && echo 'echo hi' >a/b/s && chmod +x a/b/s && mv a/b/s a && a/s", "hi\n"),
        ("cat; pwd", "{folder}/private/work\n"),
        (r"printf 'a\377b'", "a\ufffdb"),
    ],
)
def test_ordinary_work_succeeds(host, command, printed):
    done = host.inside(command.format(folder=host.folder))
    assert (done["stdout"], done["stderr"]) == (printed.format(folder=host.folder), "")
    assert done["exit_code"] == 0


def test_the_workspace_wins_over_its_hidden_parent_and_lasts(host):
    result = host.client.call("host_shell", command="echo kept > note; echo oh >&2; exit 3")
    assert (result["data"]["stderr"], result["data"]["exit_code"]) == ("oh\n", 3)
    assert result["source"]["ran"] == ["echo kept > note; echo oh >&2; exit 3"]
    assert (host.work / "note").read_text() == host.inside("cat note")["stdout"] == "kept\n"
    assert host.inside("kill -TERM $$")["exit_code"] == 143


def test_only_a_bare_echo_starts_no_process(host):
    narrated = host.client.call("host_shell", command='echo "step 2…"')
    assert (narrated["data"]["stdout"], narrated["source"]["ran"]) == ("step 2…\n", [])
    for command in ("echo a >e", "echo a | cat", "echo $HOME", 'echo "$(pwd)"', "echo `pwd`"):
        assert host.client.call("host_shell", command=command)["source"]["ran"] == [command]


def test_time_is_bounded_and_the_output_so_far_is_kept(host, nap):
    done = host.inside(f"echo begun; trap '' TERM; {nap}; true", timeout_s=0.3)
    assert (done["stdout"], done["stopped_by"], done["exit_code"]) == ("begun\n", "time", 137)
    assert not is_running(nap)


def test_nothing_outlives_the_call(host, nap):
    detach = f"setsid nohup {nap} >/dev/null 2>&1 & ({nap} &)"
    assert host.inside(f"{detach}; until pgrep -x sleep; do :; done")["exit_code"] == 0
    assert not is_running(nap)


def test_a_cancelled_call_is_killed(host, nap):
    call = host.client.start_call("host_shell", {"command": nap})
    wait_for(lambda: is_running(nap))
    call.cancel()
    assert host.inside("true")["exit_code"] == 0
    wait_for(lambda: not is_running(nap))


def test_output_is_bounded(host):
    long = host.inside("seq 100000")
    assert (long["truncated"], long["exit_code"]) == (True, 0)
    assert long["stdout"].startswith("1\n2\n")
    assert long["stdout"].endswith("\n100000\n")
    assert host.inside("head -c 1G /dev/zero; sleep 5")["stopped_by"] == "output"
    worst = f"head -c 99999 /dev/zero | tee /dev/stderr # {'é' * 20000}"
    result = host.client.call("host_shell", command=worst)
    assert len(json.dumps(result, ensure_ascii=False).encode()) < 8000


def test_memory_is_bounded_for_one_process_and_for_all(host):
    assert "MemoryError" in host.inside("python3 -c 'bytearray(200 << 20)'")["stderr"]
    hog = "python3 -c 'import time; held = b\"x\" * (60 << 20); time.sleep(5)'"
    assert host.inside(f"{hog} & {hog} & {hog} & wait")["stopped_by"] == "memory"
    assert "No space left" in host.inside("head -c 40M /dev/zero >/tmp/big")["stderr"]
    host.inside("head -c 60M /dev/zero >big")
    assert (host.work / "big").stat().st_size == 48 << 20


def test_processes_are_bounded(host, nap):
    forks = "for (1 .. 100) { (fork // die qq(refused\\n)) or exec @ARGV } sleep 5"
    done = host.inside(f"perl -e '{forks}' {nap}")
    assert done["stderr"] == "refused\n" or done["stopped_by"] == "processes"
    assert not is_running(nap)


@pytest.mark.parametrize("command", ["", "echo a\0b", "x" * 30_001], ids=["empty", "NUL", "long"])
def test_an_impossible_command_is_refused(host, command):
    assert host.client.call("host_shell", command=command)["error"]["code"] == "bad_argument"


def test_the_description_names_places_that_can_be_read(host):
    host.write("state/device-logs/box/1.log", "followed\n")
    facts = host.client.tools()["host_shell"].description
    assert f"the workspace, {host.work}." in facts
    search = facts.partition("search with ")[2].split()[0]
    logs = facts.partition("device logs ")[2].partition(";")[0]
    manual = facts.partition("manual ")[2].partition(".\n")[0]
    assert host.inside(f"{search} followed {logs}/box/1.log")["stdout"] == "followed\n"
    assert host.inside(f"head -n1 {manual}/host-shell.md")["stdout"] == "# The host shell\n"
    assert host.inside(f"rm {logs}/box/1.log")["exit_code"] != 0


def test_a_command_dies_with_the_agent(site, nap):
    site.configure('mode = "sandbox"')
    with site.serving():
        call = site.client.start_call("host_shell", {"command": nap})
        wait_for(lambda: is_running(nap))
        site.agent.kill()
        assert call.result().structured_content["error"]["code"] == "may_have_run"
        wait_for(lambda: not is_running(nap))
