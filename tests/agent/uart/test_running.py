"""console_run against real shells, on a line with a real one's faults."""

import json

import pytest

from support.consoles import SHELLS, finished, problem_of


@pytest.mark.parametrize("shell", SHELLS.values(), ids=SHELLS)
def test_any_shell_text_gives_its_output_and_exit_code(start_bench, shell):
    bench = start_bench({"shell": shell, "prompt": None})
    long = " ".join(f"word{number}" for number in range(100))
    for command, expected in {
        "echo one; echo two >&2": ("one\ntwo\n", 0),
        "(exit 42)": ("", 42),
        "printf abc": ("abc", 0),
        "echo a # a comment": ("a\n", 0),
        "echo 'it'\\''s' \"$((6 * 7))\" 'hi!there'": ("it's 42 hi!there\n", 0),
        "printf '\\033[31mred\\033[0m\\n'": ("red\n", 0),
        'for x in a b\ndo\n\techo "$x é 100%"\ndone': ("a é 100%\nb é 100%\n", 0),
        f"echo {long}": (f"{long}\n", 0),
        "cd /tmp && kept=yes": ("", 0),
        "echo $PWD $kept": ("/tmp yes\n", 0),
    }.items():
        assert bench.run(command) == expected
    for broken in ("echo 'open", "if true; then", "-x", "echo ${unset?}"):
        output, exit_code = bench.run(broken)
        assert exit_code != 0
        assert "sh: " in output
        assert "echo '['" not in output
    assert bench.run("sleep 30 &")[1] == 0
    assert bench.run("kill $!; wait; echo still here")[0].count("still here\n") == 1


def test_a_prompt_printed_before_the_port_was_opened_is_asked_for_with_ctrl_c(start_bench):
    # All at once, since each must first be heard to be quiet.
    benches = [start_bench({"shell": sh, "prompt": "$ "}, boot_to=None) for sh in SHELLS.values()]
    for shell, bench in zip(SHELLS, benches, strict=True):
        before = len(bench.board.received)
        assert bench.run("echo hello") == ("hello\n", 0), shell
        assert bench.board.received[before:].startswith(b"\x03echo "), shell


def test_a_shell_without_job_control_works(start_bench):
    bench = start_bench({"shell": ["setsid", "-w", "dash", "-i"]}, boot_to=None)
    assert bench.run("echo hello") == ("hello\n", 0)


def test_only_the_end_marker_ends_a_command(bench):
    lookalikes = (
        "printf 'board:/ # '; sleep 1.3; printf '\\n[0123abcd=7]\\n$ '; sleep 0.1; echo end"
    )
    assert bench.run(lookalikes) == ("board:/ # \n[0123abcd=7]\n$ end\n", 0)


def test_a_coloured_prompt_that_arrives_byte_by_byte_is_recognised(start_bench):
    prompt = "\x1b[1;32mboard\x1b[0m#\x1b[0m \x1b[0m"
    bench = start_bench({"prompt": prompt, "baud": 9600}, baud=9600)
    assert bench.run("echo hi") == ("hi\n", 0)
    assert b"\x03" not in bench.board.received


@pytest.mark.parametrize("after", ["out", "=", "\r\n["], ids=["output", "end", "begin"])
def test_a_kernel_line_inside_output_or_a_marker_is_reported_apart(bench, after):
    if after == "\r\n[":
        bench.board.kernel_line("usb 1-1: reset", after="\n[")
        running = bench.start("run", command="echo o''utput")
    else:
        running = bench.start_until_go("echo o''utput")
        bench.board.kernel_line("usb 1-1: reset", after=after)
        bench.go()
    ran = finished(running)["data"]
    assert (ran["output"].removeprefix("begun\n"), ran["exit_code"]) == ("output\n", 0)
    assert [line.partition("] ")[2] for line in ran["kernel_lines"]] == ["usb 1-1: reset"]
    assert "usb 1-1: reset" in bench.data("read")["text"]


def test_lines_after_the_prompt_do_not_hide_it(bench):
    bench.board.kernel_line("eth0: link up")
    bench.board.print(b"Jan  1 00:00:07 board systemd[1]: Started the session.\r\n")
    assert bench.data("wait", patterns=["session."], cursor="0")["matched"]
    assert bench.run("echo hi") == ("hi\n", 0)
    assert b"\x03" not in bench.board.received


def test_commands_work_under_constant_kernel_noise(start_bench):
    bench = start_bench({"shell": SHELLS["mksh"], "noise_s": 0.01, "baud": 115200})
    for number in range(5):
        assert bench.run(f"echo {number}; sleep 0.03") == (f"{number}\n", 0)


def test_what_dmesg_prints_is_its_output(bench):
    log = "[    0.000000] Booting Linux on physical CPU 0x0\n[    1.500000] mmc0: ready\n"
    (bench.board.home / "dmesg.txt").write_text(log)
    assert bench.run("cat dmesg.txt") == (log, 0)
    assert bench.run("true") == ("", 0)


def test_a_lost_byte_is_noticed_before_enter_and_the_line_typed_again(bench):
    bench.board.lose_input(1)
    assert bench.run("echo whole") == ("whole\n", 0)
    assert bench.board.received.count(b"\r") == 1
    assert "not found" not in bench.data("read")["text"]


def test_typing_slows_to_what_a_small_fifo_takes(start_bench):
    bench = start_bench({"fifo": 8, "shell": SHELLS["mksh"]})
    assert bench.run("echo " + "x" * 100) == ("x" * 100 + "\n", 0)


def test_a_line_that_never_arrives_whole_is_never_entered(start_bench):
    # busybox stops taking keys at about a thousand.
    bench = start_bench({"shell": SHELLS["busybox"]})
    assert bench.problem("run", command=f"touch ran {'x' * 1100}") == ("failed", "damaged_send")
    assert b"\r" not in bench.board.received
    assert bench.run("test -e ran") == ("", 1)


def test_a_line_over_the_profiles_limit_is_refused(bench):
    assert bench.problem("run", command="x" * 5000) == ("refused", "too_long")
    assert bench.problem("run", command="a\0b") == ("refused", "control_character")
    assert bench.board.received == b""


def test_a_timeout_presses_ctrl_c_and_never_ctrl_d(bench):
    result = bench.call("run", command="echo partial; cat", timeout_s=1)
    assert problem_of(result) == ("no_answer", "may_have_run")
    assert "Ctrl-C stopped it" in result["summary"]
    assert "partial" in result["summary"]
    assert b"\x04" not in bench.board.received
    assert bench.run("echo next") == ("next\n", 0)


def test_a_command_that_starts_a_shell_is_not_said_to_have_been_stopped(bench):
    result = bench.call("run", command="inner=yes sh", timeout_s=1)
    assert problem_of(result) == ("no_answer", "may_have_run")
    assert "showed a prompt, but no exit code" in result["summary"]
    assert bench.run("echo $inner") == ("yes\n", 0)


def test_long_output_says_where_it_was_cut_and_the_rest_can_be_read(bench):
    result = bench.call("run", command="seq 100000")
    assert result["data"]["truncated"]
    assert result["data"]["exit_code"] == 0
    assert len(json.dumps(result)) < 8000
    text, cursor = result["data"]["output"], result["next_cursor"]
    assert f"console_read cursor={cursor}" in result["summary"]
    while cursor:
        page = bench.call("read", cursor=cursor, max_bytes=200_000)
        text, cursor = text + page["data"]["text"], page.get("next_cursor")
    assert text.splitlines()[:-2] == [str(number) for number in range(1, 100_001)]


def test_a_silent_board_is_no_answer_and_did_not_run(bench):
    bench.board.power_off()
    assert bench.problem("run", command="true") == ("no_answer", "console_silent")
    assert b"\r" not in bench.board.received


@pytest.mark.parametrize("password", ["hunter2!", "wrong-one"])
def test_it_logs_in_and_the_password_is_recorded_nowhere(start_bench, tmp_path, password):
    (tmp_path / "password").write_bytes(f"{password}\r\n".encode())
    bench = start_bench(
        {"login": ("ann", "hunter2!")},
        boot_to="login",
        user="ann",
        password_file=tmp_path / "password",
    )
    result = bench.call("run", command="echo in")
    if password == "wrong-one":
        assert problem_of(result) == ("failed", "login_failed")
    else:
        assert result["data"]["output"] == "in\n"
    assert password.encode() in bench.board.received
    everything = [result, bench.call("read", since="1h"), bench.records()]
    assert "password prompt" in json.dumps(everything)
    assert password not in json.dumps(everything)


def test_a_login_without_credentials_is_refused(start_bench):
    bench = start_bench({"login": ("ann", "pw")}, boot_to="login")
    assert bench.problem("run", command="true") == ("refused", "login_needed")
    bench.settings |= {"user": "ann", "password_env": "NO_SUCH_VARIABLE"}
    bench.lab.reload()
    assert "NO_SUCH_VARIABLE" in bench.call("run", command="true")["summary"]
    assert bench.board.received == b""


def test_a_profile_of_ones_own_knows_another_prompt(start_bench):
    bench = start_bench({"prompt": "rtos> "}, profile={"prompt": "^rtos> $"})
    assert bench.run("echo hi") == ("hi\n", 0)


def test_a_raw_console_takes_keys_but_no_commands(start_bench):
    bench = start_bench(boot_to=None, profile={"extends": "raw"})
    assert bench.problem("run", command="true") == ("refused", "no_prompt")
    sent = bench.data("send", text="echo $((6 * 7))", keys=["enter"])
    assert bench.data("wait", patterns=["42\n"], cursor=sent["cursor"])["matched"]


def test_a_password_goes_only_to_a_password_prompt_and_into_no_record(bench):
    assert bench.problem("send", password="hunter2") == ("refused", "not_at_prompt")
    bench.data("send", text="printf 'Password: '; read secret; echo ${#secret} long\n")
    bench.until(at="password")
    result = bench.call("send", password="hunter2", keys=["enter"])
    assert bench.data("wait", patterns=["7 long"], cursor=result["data"]["cursor"])["matched"]
    assert "hunter2" not in json.dumps(result)
    stored = [path for path in (bench.lab.folder / "state").rglob("*") if path.is_file()]
    assert not [path for path in stored if b"hunter2" in path.read_bytes()]


def test_send_drives_a_program_and_interrupts_it(bench):
    started = bench.data("send", text="read x; echo got-$x; sleep 30\nyes\n")
    assert bench.data("wait", patterns=["got-yes"], cursor=started["cursor"])["matched"]
    result = bench.call("send", keys=["Ctrl-C"], send_break=True)
    assert result["source"]["ran"] == ["(break)", "^C"]
    assert bench.run("echo back") == ("back\n", 0)
    assert bench.problem("send", keys=["ctrl-alt-del"]) == ("refused", "bad_argument")
    assert bench.problem("send") == ("refused", "bad_argument")
