"""A star cluster, by direct summation and leapfrog."""

import numpy as np


def accelerations(positions: np.ndarray, masses: np.ndarray) -> np.ndarray:
    offsets = positions[np.newaxis, :, :] - positions[:, np.newaxis, :]
    inverse_cubes = (np.sum(offsets**2, axis=-1) + 0.01) ** -1.5
    np.fill_diagonal(inverse_cubes, 0.0)
    return np.einsum("ijk,ij,j->ik", offsets, inverse_cubes, masses)


def energy(positions, velocities, masses):
    x, y, z = positions.T
    squares = [np.subtract.outer(c, c) ** 2 for c in (x, y, z)]
    potential = np.outer(masses, masses) / np.sqrt(np.sum(squares, axis=0) + 0.01)
    return 0.5 * np.sum(masses * (velocities * velocities).sum(1)) - np.triu(potential, 1).sum()


def main(n=20, steps=3, dt=0.01):
    rng = np.random.default_rng(3)
    positions, masses = rng.uniform(-1, 1, size=(n, 3)), rng.uniform(0.5, 1.5, n) / n
    velocities = np.cross(np.array([0.0, 0.0, 0.5]), positions)
    velocities -= np.mean(masses[:, None] * velocities, 0) / np.mean(masses)
    history, trajectory = [], np.ndarray((steps, n, 3), dtype=np.float64)
    for step in range(steps):
        velocities += dt / 2 * accelerations(positions, masses)
        positions += dt * velocities
        velocities += dt / 2 * accelerations(positions, masses)
        trajectory[step] = positions
        history.append(energy(positions, velocities, masses))
    radii = np.linalg.norm(positions - masses @ positions / masses.sum(), axis=1)
    order = radii.argsort()
    enclosed = np.cumsum(masses[order])
    inertia = np.eye(3) * (masses * radii**2).sum() - (positions.T * masses) @ positions
    i, j = np.triu_indices(n, k=1)
    return {
        "trajectory": trajectory,
        "drift": np.max(np.abs(np.array(history) / history[0] - 1)),
        "spin": np.sum(masses[:, None] * np.cross(positions, velocities), axis=0),
        "half-mass radius": radii[order[np.searchsorted(enclosed, enclosed[-1] / 2)]],
        "moments": np.linalg.eigvalsh(inertia),
        "closest": np.linalg.norm(positions[i] - positions[j], axis=-1).min(),
    }
