"""Where a tree's nodes are drawn. It stands apart, since `trees` is slow to import."""

from collections.abc import Iterable


def tree_layout(
    node_ids: Iterable[int], parent_ids: Iterable[int | None]
) -> dict[int, tuple[float, int]]:
    """The (x, y) at which to draw each node. Leaves sit at x = 0, 1, 2..., and y is the depth.

    The root's parent is None, and of two siblings the lower id is on the left.

    Example:
        >>> tree_layout([0, 1, 2], [None, 0, 0])
        {1: (0.0, 1), 2: (1.0, 1), 0: (0.5, 0)}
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
