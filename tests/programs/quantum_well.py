"""A particle in a double well: its states by a dense matrix, its motion by split steps."""

import numpy as np


def main(n=32, length=10.0, steps=3, dt=0.05):
    x = np.linspace(-length / 2, length / 2, n, endpoint=False)
    h = x[1] - x[0]
    well = np.vectorize(lambda s: 0.1 * (s * s - 4) ** 2 if s < 4 else 20.0)
    potential = well(x) + np.piecewise(x, [x < 0, x >= 0], [0.0, lambda s: 0.1 * s])
    side = np.full(n - 1, -0.5 / h**2)
    hamiltonian = np.diag(1 / h**2 + potential) + np.diag(side, 1) + np.diag(side, -1)
    np.testing.assert_allclose(hamiltonian, hamiltonian.conj().T)
    energies, states = np.linalg.eigh(hamiltonian)

    wave = np.exp(-((x + 2) ** 2) + 0.5j * x).astype(complex)
    wave /= np.sqrt(np.vdot(wave, wave).real * h)
    implicit, k = wave.copy(), 2 * np.pi * np.fft.fftfreq(n, d=float(h))
    half = 0.5j * dt * hamiltonian
    phases = np.empty(steps)
    for step in range(steps):
        wave = np.fft.ifft(
            np.exp(-0.5j * dt * k**2) * np.fft.fft(np.exp(-1j * dt * potential) * wave)
        )
        implicit = np.linalg.solve(np.identity(n) + half, implicit - half @ implicit)
        phases[step] = np.angle(wave[n // 4])
    density = np.outer(wave, np.conj(wave)) * h
    density.shape = (2, n // 2, 2, n // 2)
    reduced = np.trace(density, axis1=1, axis2=3)
    return {
        "energies": energies[:4],
        "overlaps": abs(states[:, :3].T @ wave) ** 2 * h,
        "difference": np.linalg.norm(wave - implicit),
        "position": np.real(np.sum(np.conj(wave) * x * wave) * h),
        "purity": np.trace(np.linalg.matrix_power(np.kron(reduced, np.eye(2) / 2), 2)).real,
        "phases": np.unwrap(phases * 40),
        "nodes": np.sum(np.diff(np.sign(states[8:-8, 2])) != 0),
    }
