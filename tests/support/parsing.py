"""The parsers that are fed in pieces, given a whole text."""

from labhand.agent.android.logcat import LogParser
from labhand.agent.android.package_dump import PackageDump


def parse_log(text, clock):
    parser = LogParser(clock)
    yield from parser.feed(text)
    parser.finish()


def parse_package(text, name):
    dump = PackageDump(name)
    dump.feed(text)
    return dump.describe(list(dump.filters()))
