import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labhand.agent.sandbox.words import narration, plain_words

PIECES = [*"ab \t\n\r'\"\\$#~!=-*{},é", "-n", "'a b'", '"a b"', r"\'", r"\"", '"$"', "a=~", "\xa0"]
lines = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


def bash(line):
    return subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout.decode()


@settings(max_examples=5 * settings().max_examples)
@given(lines)
def test_what_is_answered_without_a_shell_is_what_bash_would_say(rest):
    if (words := plain_words(f"x {rest}")) is not None:
        assert bash(rf"printf '%s\0' x {rest}").split("\0")[:-1] == words
    if (said := narration(f"echo {rest}")) is not None:
        assert bash(f"echo {rest}") == said


@pytest.mark.parametrize(
    "rest", ["", "Done!", "'costs $5'", '"--- step 2: a > b? ---"', "step 2…\n"]
)
def test_narration_is_recognised(rest):
    assert narration(f"echo {rest}") == bash(f"echo {rest}")


@pytest.mark.parametrize(
    "rest", ["a >f", "a|b", "$A", '"$A"', "`a`", "a;b", "a\nb", "a &", "*", "-e a"]
)
def test_anything_more_is_left_to_the_shell(rest):
    assert narration(f"echo {rest}") is None
