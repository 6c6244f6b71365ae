"""k-means on the principal components of some blobs, and nearest neighbours."""

import numpy as np


def main(n=60, k=3):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(k), n // k)
    data = np.vstack([rng.random((n // k, 5)) + 3 * rng.random(5) for _ in range(k)])
    data = (data - data.mean(axis=0)) / data.std(axis=0)
    _, singular, axes = np.linalg.svd(data, full_matrices=False)
    points = data.dot(axes[:2].T * np.sign(axes[:2, 0]))

    centres = [points[0]]
    for _ in range(1, k):  # each the farthest from those before
        nearest = np.min([((points - centre) ** 2).sum(axis=1) for centre in centres], axis=0)
        centres.append(points[nearest.argmax()])
    centres = np.array(centres)
    while True:
        distances = np.linalg.norm(points[:, None] - centres, axis=2)
        labels = np.argmin(distances, axis=1)
        moved = np.array([points[labels == c].mean(axis=0) for c in range(k)])
        if np.allclose(moved, centres):
            break
        centres = moved

    confusion = np.zeros((k, k), int)
    np.add.at(confusion, (truth, labels), 1)
    neighbours = np.argsort(((points[:, None] - points[None]) ** 2).sum(-1), axis=1)[:, 1:4]
    votes = np.apply_along_axis(lambda row: row.sum(), 1, labels[neighbours])
    names, sizes = np.unique(labels, return_counts=True)
    return {
        "centres": centres,
        "explained": singular**2 / np.sum(singular**2),
        "sizes": {int(name): int(size) for name, size in zip(names, sizes, strict=True)},
        "inertia": np.bincount(labels, weights=distances[np.arange(n), labels] ** 2),
        "confusion": confusion,
        "votes": votes,
        "outliers": np.where(distances.min(1) > np.percentile(distances.min(1), 90))[0],
    }
