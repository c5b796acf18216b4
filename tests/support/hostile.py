"""Text that means something to a shell. None of it names a path outside the working folder."""

from hypothesis import strategies as st

_SYNTAX = [
    *"'\"\\$`!#&*()[]{};<>?|~=% ",
    "$(reboot)",
    "`reboot`",
    ";reboot;",
    "&&reboot",
    "'$(reboot)'",
    "${IFS}",
    "$HOME",
    "$'\\n'",
    "{a,b}",
    ">trap",
    "a=b",
    "今晚",
]
_PLAIN = st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="/")

hostile_text = st.lists(st.sampled_from(_SYNTAX) | _PLAIN, max_size=12).map("".join)
