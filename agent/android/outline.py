"""A dump as a tree: each line holds the more deeply indented lines below it."""

from collections.abc import Iterator

from msgspec import Struct

from labhand.agent.android.unreadable import reject_service_errors

# The tree is walked by recursion. Real dumps indent by a few dozen spaces at most.
_DEEPEST = 200


class Node(Struct, gc=False):
    line: str
    children: list["Node"] = []

    def child(self, prefix: str) -> "Node | None":
        return next((node for node in self.children if node.line.startswith(prefix)), None)

    def walk(self) -> Iterator["Node"]:
        for node in self.children:
            yield node
            yield from node.walk()

    @property
    def last_line(self) -> str:
        return self.children[-1].last_line if self.children else self.line


class Outline:
    """Feed it whole lines. Blank ones mean nothing: dumps put them between and inside tables."""

    def __init__(self, query: str) -> None:
        self.root = Node("")
        self._query = query
        self._open = [(-1, self.root)]

    def feed(self, text: str) -> None:
        reject_service_errors(self._query, text)
        for line in text.removeprefix("\ufeff").split("\n"):
            content = line.strip()
            if not content:
                continue
            depth = min(len(line) - len(line.lstrip()), _DEEPEST)
            while self._open[-1][0] >= depth:
                self._open.pop()
            node = Node(content)
            self._open[-1][1].children.append(node)
            self._open.append((depth, node))
