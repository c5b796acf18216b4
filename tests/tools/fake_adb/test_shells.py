import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

HOSTILE = [
    "echo $(reboot)",
    "echo `reboot`",
    'echo "$(reboot)"',
    "true && reboot",
    "true | reboot",
    "true & reboot",
    "(reboot)",
    "a=b reboot",
]


@pytest.mark.parametrize(
    "line", [*HOSTILE, "echo a > b", "echo $HOME", "echo *", "echo ~", "echo #", "echo 'a", ";"]
)
def test_without_a_shell_syntax_is_an_error_and_nothing_runs(lab, line):
    done = lab.shell("healthy", f"true; {line}")
    assert (done.stdout, done.exit_code, lab.fake.calls) == ("", 1, [])
    assert "syntax error" in done.stderr


def test_without_a_shell_no_process_starts(lab, monkeypatch, tmp_path):
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *given, **_: started.append(given))
    canary = tmp_path / "canary"
    for line in (*HOSTILE, f"touch {canary}", f"/usr/bin/touch {canary}", f"sh -c '>{canary}'"):
        assert lab.shell("healthy", line).exit_code is not None
    assert not started
    assert not canary.exists()


def test_what_the_splitter_accepts_it_reads_as_mksh_does(serve):
    splitter, mksh = serve(), serve(shell="mksh")
    pieces = [*"'\"\\ a#~=!é", "$?", "'$x'", '"\\$"', "\\\n", "''", "; getprop "]

    @given(st.lists(st.sampled_from(pieces), max_size=8).map("".join))
    def check(tail):
        splitter.fake.calls.clear()
        mksh.fake.calls.clear()
        if splitter.shell("healthy", f"getprop {tail}").exit_code == 0:
            mksh.shell("healthy", f"getprop {tail}")
            assert splitter.argvs() == mksh.argvs()

    check()


@pytest.mark.parametrize("line", HOSTILE)
def test_a_real_shell_records_an_injection(serve, line):
    mksh = serve(shell="mksh")
    mksh.shell("healthy", line)
    assert ("reboot",) in mksh.argvs()


@pytest.mark.parametrize("shell", ["mksh", "dash"])
def test_a_real_shell_records_canaries_and_unknown_programs(serve, shell, tmp_path):
    real = serve(shell=shell)
    done = real.shell("healthy", f"touch {tmp_path}/canary; frobnicate now")
    assert done.exit_code == 127
    assert real.argvs() == [("touch", f"{tmp_path}/canary"), ("frobnicate",)]
    assert not (tmp_path / "canary").exists()


def test_a_complaint_that_comes_in_pieces_is_recorded(serve):
    mksh = serve(shell="mksh")
    # The stub between the pieces waits for the server, which has then read the first.
    mksh.shell("healthy", "print -nu2 'sh: 1: '; true; print -u2 'frobnicate: not found'")
    assert mksh.argvs() == [("true",), ("frobnicate",)]


def test_closing_the_socket_ends_the_process_group(serve, eventually):
    mksh = serve(shell="mksh")
    mksh.fake.respond("healthy", ["logcat"], hang=True)
    with mksh.open_shell("healthy", "logcat & print $!; wait") as stream:
        stream.read(5)
        status = Path(f"/proc/{int(stream.readline())}/status")
        eventually(lambda: mksh.argvs() == [("logcat",)])

    def gone():
        try:
            return "zombie" in status.read_text()
        except OSError:
            return True

    eventually(lambda: gone() and mksh.fake.open_shells == 0)


def test_a_real_shell_serves_only_its_own_user(serve, monkeypatch):
    mksh = serve(shell="mksh")
    assert mksh.ask("host:version") == "0029"
    someone_else = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: someone_else)
    with pytest.raises(ConnectionRefusedError, match="only its own user"):
        mksh.shell("healthy", "true")
    assert mksh.fake.calls == []
