"""Swaps in the quoting that most adb wrappers have, to show that the tests would notice."""

from labhand.agent.quoting import argv

argv.quote = lambda word: f'"{word}"' if ":" in word else word
