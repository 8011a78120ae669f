"""A policy of your own, which turns each date's scores into weights.

Put this file beside a study file, and name it in the study:

    portfolio: {policy: {class: own_policy.TopFirms, params: {firms: 20}}}
"""

import numpy as np


class TopFirms:
    """Long only: equal weights in the best firms. One that is held stays until it is far behind."""

    def __init__(self, firms=20, patience=2):
        self.firms, self.patience = firms, patience

    def weights(self, snapshot):
        place = np.nanmax(snapshot.ranks) - snapshot.ranks
        stays = (snapshot.held > 0) & (place < self.patience * self.firms)
        chosen = np.lexsort([place, ~stays])[: self.firms]
        weights = np.zeros(len(place))
        weights[chosen[~np.isnan(place[chosen])]] = 1 / self.firms
        return weights
