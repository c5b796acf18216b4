"""A dump as a tree: each line holds the more deeply indented lines below it."""

from collections.abc import Iterator

from msgspec import Struct

from labhand.agent.android.unreadable import reject_errors


class Node(Struct):
    line: str
    children: list["Node"] = []

    def child(self, prefix: str) -> "Node | None":
        return next((node for node in self.children if node.line.startswith(prefix)), None)

    def walk(self) -> Iterator["Node"]:
        for node in self.children:
            yield node
            yield from node.walk()


def outline(query: str, text: str) -> Node:
    """Blank lines mean nothing: dumps put them both between and inside their tables."""
    reject_errors(query, text)
    root = Node("")
    open_nodes = [(-1, root)]
    for line in text.removeprefix("\ufeff").split("\n"):
        content = line.strip()
        if not content:
            continue
        depth = len(line) - len(line.lstrip())
        while open_nodes[-1][0] >= depth:
            open_nodes.pop()
        node = Node(content)
        open_nodes[-1][1].children.append(node)
        open_nodes.append((depth, node))
    return root
