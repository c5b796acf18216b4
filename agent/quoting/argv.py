"""A program and its arguments, rendered once for the device's shell.

adbd takes one string and hands it to `sh -c`, so a list of words is not safe until it is quoted.
"""

import re
import shlex

from labhand.agent.quoting.values import Value, excerpt, refuse_control_characters
from labhand.protocol.problems import Refused

# Old devices take 4,096 bytes a request, and a longer one aborts the adb server.
MAX_LINE_BYTES = 3900

_PROGRAM = re.compile(r"(/[\w./-]+/)?[a-z_][\w.-]*", re.ASCII)

# Each of these is syntax, or runs or evaluates its arguments, so no quoting would make it safe.
_INTERPRETERS = frozenset(
    """
    alias app_process ash awk bash builtin busybox case chroot command coproc dash declare do done
    elif else env esac eval exec exit export fi find for function getopts global if in integer
    ionice let local logwrapper mksh nice nohup nsenter print printf read readonly return run-as
    sed select set setsid sh shift source strace su taskset test then time timeout toolbox toybox
    trap typeset ulimit unset unshare until wait watch while xargs
    """.split()  # noqa: SIM905
)


def quote(word: str) -> str:
    """Inside single quotes no POSIX shell gives any byte a meaning."""
    return shlex.quote(word)


class Argv:
    """Plain strings are the command's own constants; a `Value` is a caller's."""

    def __init__(self, program: str, *arguments: str | int) -> None:
        if isinstance(program, Value) or not _PROGRAM.fullmatch(program):
            raise ValueError(f"the program must be a constant name, not {excerpt(program)}")
        if program.rpartition("/")[2] in _INTERPRETERS:
            raise ValueError(f"{program} would run its arguments as code; name the program itself")
        self.words = (program, *map(_checked, arguments))
        self.line = " ".join(map(quote, self.words))
        size = len(self.line.encode())
        if size > MAX_LINE_BYTES:
            raise Refused(
                "too_long",
                f"the command line would be {size} bytes, and a device takes {MAX_LINE_BYTES}.",
                "Shorten the arguments.",
            )


def _checked(argument: str | int) -> str:
    if isinstance(argument, bool) or not isinstance(argument, str | int):
        raise TypeError(f"an argument must be text or a whole number, not {argument!r}")
    word = str(argument)
    refuse_control_characters(word)
    if isinstance(argument, Value | int) and word.startswith("-"):
        raise Refused(
            "reads_as_option",
            f"{excerpt(word)} begins with a dash, so the program would read it as an option.",
            "Leave the dash out.",
        )
    return word
