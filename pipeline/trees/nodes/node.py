"""A node of a fitted tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


@dataclass(eq=False)
class PanelTreeNode:
    """A node of a fitted tree, with its own model. A leaf's split and children are None.

    Parameters
    ----------
    node_id
        Its number in pre-order, from 0 at the root. Pruning renumbers nothing.
    depth
        The splits between it and the root.
    parent_id
        Its parent's `node_id`, or None at the root.
    rule
        The conditions that lead to it, as text.
    metric_key
        Which of `metrics` is reported as its predictability.
    metrics
        Its model's scores on the rows that were fitted, and `n_samples`.
    sample_ratio
        Its share of the tree's rows.
    honest_n_samples
        In an honest tree, how many of its rows were neither held out nor purged.
    split_feature
        The variable that it splits on.
    split_threshold
        Rows below this value go left.
    split_score
        The criterion's score of the split.
    p_value
        The split's p-value in the max-T test, or None in an unguarded tree.
    elapsed_time
        The seconds taken to fit it and to search its splits.
    predictor
        Its fitted model.
    left
        The child below the threshold.
    right
        The child at or above the threshold.
    feature_ranking
        Each variable that had a candidate, with its best score, from the highest.
    sample_indices
        The positions of its rows in the X that was fitted. None in an ensemble.
    gram
        The Gram matrix of its rows, if the tree has `keep_node_stats`.

    Examples
    --------
    >>> root = PanelTreeEngine().fit(X, y).root_
    >>> rules = [leaf.rule for leaf in root.leaves()]
    """

    node_id: int = 0
    depth: int = 0
    parent_id: int | None = None
    rule: str = "root"
    metric_key: str = "r2"
    metrics: dict[str, float] = field(default_factory=dict)
    sample_ratio: float = 0.0
    honest_n_samples: int | None = None
    split_feature: str | None = None
    split_threshold: float | None = None
    split_score: float | None = None
    p_value: float | None = None
    elapsed_time: float = field(default=0.0, repr=False)
    predictor: Any = field(default=None, repr=False)
    left: "PanelTreeNode | None" = field(default=None, repr=False)
    right: "PanelTreeNode | None" = field(default=None, repr=False)
    feature_ranking: list[tuple[str, float]] = field(default_factory=list, repr=False)
    sample_indices: np.ndarray | None = field(default=None, repr=False)
    gram: np.ndarray | None = field(default=None, repr=False)

    @property
    def children(self) -> tuple["PanelTreeNode", ...]:
        return () if self.left is None or self.right is None else (self.left, self.right)

    @property
    def is_leaf(self) -> bool:
        return not self.children

    @property
    def n_samples(self) -> int:
        return int(self.metrics["n_samples"])

    def condition(self, sign: str = "<") -> str:
        return f"{self.split_feature} {sign} {self.split_threshold:.6g}"

    def child(self, node_id: int, sign: str) -> "PanelTreeNode":
        rule = f"{self.rule} & {self.condition(sign)}"
        return PanelTreeNode(node_id, self.depth + 1, self.node_id, rule, self.metric_key)

    def walk(self) -> Iterator["PanelTreeNode"]:
        """This node and those below it, in pre-order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> list["PanelTreeNode"]:
        return [node for node in self.walk() if node.is_leaf]

    def copy(self) -> "PanelTreeNode":
        """A subtree that can be pruned on its own. It shares the fitted models."""
        left, right = [child.copy() for child in self.children] or (None, None)
        return replace(self, left=left, right=right)

    def collapse(self) -> None:
        self.left = self.right = None
        self.split_feature = self.split_threshold = self.split_score = self.p_value = None

    def get_model_weights(self) -> np.ndarray | None:
        """The slopes of the node's model, in the order of `feature_names`, if it has any."""
        if hasattr(self.predictor, "get_coefficients"):
            return self.predictor.get_coefficients()
        slopes = getattr(self.predictor, "coef_", None)
        return None if slopes is None else np.ravel(slopes)

    def get_samples(self) -> np.ndarray | None:
        """Positions of the node's rows in the X that was fitted. None in an ensemble."""
        return self.sample_indices

    def to_dict(self) -> dict[str, Any]:
        weights = self.get_model_weights()
        return {
            "Node_ID": self.node_id,
            "Depth": self.depth,
            "Rule": self.rule,
            "Is_Leaf": self.is_leaf,
            "N_Samples": self.n_samples,
            "Sample_Ratio": self.sample_ratio,
            "Split_Feature": self.split_feature,
            "Split_Threshold": self.split_threshold,
            "Split_Score": self.split_score,
            "P_Value": self.p_value,
            "Predictability_Score": self.metrics.get(self.metric_key),
            "Metrics": dict(self.metrics),
            "Model_Weights": None if weights is None else np.asarray(weights).tolist(),
            "Elapsed_Time_s": self.elapsed_time,
            "Parent_ID": self.parent_id,
        }
