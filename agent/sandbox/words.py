"""Command lines that need no shell."""

import re
import shlex
from collections.abc import Sequence

from labhand.protocol.problems import Refused

_BARE = r"""[^\s|&;<>()$`\\"'*?\[{~] | \\[^\n]"""
_QUOTED = r"""'[^']*+' | "(?: [^"$`\\] | \\[^$`\n] | \$(?=") )*+" """
_PLAIN = re.compile(rf"(?: [ \t]*+ (?!\#) (?: {_BARE} | {_QUOTED} )++ )*+ [ \t]*+\n?", re.VERBOSE)


def plain_words(line: str) -> list[str] | None:
    """The words of a line that bash would do nothing to but split and unquote."""
    return shlex.split(line) if "\0" not in line and _PLAIN.fullmatch(line) else None


def narration(line: str) -> str | None:
    """What the line prints, if it is an `echo` of fixed text."""
    words = plain_words(line) if line.lstrip().startswith("echo") else None
    if not words or words[0] != "echo" or (words[1:] and re.fullmatch("-[neE]+", words[1])):
        return None
    return " ".join(words[1:]) + "\n"


def allowed_argv(line: str, programs: Sequence[str]) -> list[str]:
    words = plain_words(line)
    if words is None:
        raise Refused(
            "shell_syntax",
            "this host runs one program with plain arguments, and the command has shell syntax.",
            "Leave out pipes, redirects, variables and wildcards; put a pattern in single quotes.",
        )
    if not words or words[0] not in programs:
        raise Refused(
            "program_not_allowed",
            f"{''.join(words[:1])[:50]!r} is not on this host's list of programs.",
            f"Use one of: {', '.join(programs)}.",
        )
    return words
