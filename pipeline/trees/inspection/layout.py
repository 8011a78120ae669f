"""Where to draw each node of a tree."""

from collections.abc import Iterable


def tree_layout(
    node_ids: Iterable[int], parent_ids: Iterable[int | None]
) -> dict[int, tuple[float, int]]:
    """(x, y) by node id. Leaves sit at x = 0, 1, 2..., a parent above their middle; y is depth.

    The root's parent is None, and of two siblings the lower id is on the left.
    """
    children: dict[int | None, list[int]] = {}
    for node, parent in sorted(zip(node_ids, parent_ids, strict=True)):
        children.setdefault(parent, []).append(node)
    places: dict[int, tuple[float, int]] = {}
    leaves = 0

    def place(node: int, depth: int) -> float:
        nonlocal leaves
        below = [place(child, depth + 1) for child in children.get(node, [])]
        places[node] = (sum(below) / len(below) if below else float(leaves), depth)
        leaves += not below
        return places[node][0]

    for root in children.get(None, []):
        place(root, 0)
    return places
