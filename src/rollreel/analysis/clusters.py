"""Ward clustering that chooses its own number of groups, which may be one."""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Labels = NDArray[np.intp]

MOST_GROUPS = 8
_FEWEST_PER_GROUP = 4  # on average
_PRICE_OF_A_GROUP = 0.02  # in silhouette, which creeps up with every cut
_MARGIN = 0.05  # over chance, as one skewed heap also beats an even cloud by a little
_CLOUDS, _CLOUD_SIZE = 19, 200


def standardise(values: Points) -> Points:
    """Columns that vary, on one scale. A gap takes its column's median."""
    filled = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
    # Undamped, a few wild values would decide the groups by themselves.
    points: Points = np.tanh((filled - filled.mean(axis=0)) / filled.std(axis=0))
    return points


def cluster(points: Points) -> Labels:
    """Each point's group. All are in one unless groups stand out more than by chance."""
    cuts = _cuts(points)
    if max(score for score, _ in cuts) < _best_by_chance(points) + _MARGIN:
        return np.zeros(len(points), np.intp)
    return max(cuts, key=lambda cut: cut[0] - _PRICE_OF_A_GROUP * cut[1].max())[1]


def _cuts(points: Points) -> list[tuple[float, Labels]]:
    """Ward's tree cut into 2, 3, ... groups, each cut with its silhouette."""
    from scipy.cluster.hierarchy import fcluster, ward  # slow to import, and rarely needed
    from scipy.spatial.distance import pdist, squareform

    pairs = pdist(points)
    tree, distances = ward(pairs), squareform(pairs)
    most = min(MOST_GROUPS, max(2, len(points) // _FEWEST_PER_GROUP))
    cuts = (fcluster(tree, count, "maxclust") - 1 for count in range(2, most + 1))
    return [(_silhouette(distances, labels), labels) for labels in cuts]


def _silhouette(distances: Points, labels: Labels) -> float:
    """Up to 1: how much nearer points are to their own group than to the next."""
    if not labels.any():
        return 0
    belongs = labels[:, None] == np.arange(labels.max() + 1)
    sizes, sums = belongs.sum(axis=0), distances @ belongs
    own = sums[belongs] / np.maximum(sizes[labels] - 1, 1)
    other = np.where(belongs, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((sizes[labels] > 1) * (other - own) / np.maximum(own, other)))


def _best_by_chance(points: Points) -> float:
    """The best silhouette among even clouds of the same proportions: Ward cuts anything."""
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    shape = (_CLOUDS, min(len(points), _CLOUD_SIZE), len(spreads))
    clouds = np.random.default_rng(0).random(shape)
    return max(score for cloud in clouds for score, _ in _cuts(standardise(cloud) * spreads))
