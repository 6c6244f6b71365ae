"""Flow in a lid-driven cavity: finite differences with a pressure correction."""

import numpy as np


def pressure(p, source, h, sweeps=4):
    for _ in range(sweeps):
        old = p.copy()
        around = old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1]
        p[1:-1, 1:-1] = (around - h**2 * source[1:-1, 1:-1]) / 4
        p[:, -1], p[:, 0], p[0, :], p[-1, :] = p[:, -2], p[:, 1], p[1, :], 0
    return p


def laplacian(f, h):
    return sum(np.roll(f, s, axis) for s in (1, -1) for axis in (0, 1)) / h**2 - 4 * f / h**2


def main(n=13, steps=3, viscosity=0.1):
    x, h = np.linspace(0, 2, n, retstep=True)
    X, Y = np.meshgrid(x, x)
    u, v, p = np.zeros((3, n, n))
    walls = np.ones((n, n), dtype=bool)
    walls[1:-1, 1:-1] = False
    for _ in range(steps):
        dt = min(0.2 * h**2 / viscosity, 0.1 * h / max(np.abs(u).max(), 1.0))
        (du_dy, du_dx), (dv_dy, dv_dx) = np.gradient(u, h), np.gradient(v, h)
        dp_dy, dp_dx = np.gradient(pressure(p, (du_dx + dv_dy) / dt, h), h)
        u += dt * (viscosity * laplacian(u, h) - u * du_dx - v * du_dy - dp_dx)
        v += dt * (viscosity * laplacian(v, h) - u * dv_dx - v * dv_dy - dp_dy)
        u[walls] = v[walls] = 0
        u[-1, :] = np.sin(np.pi * x / 2) ** 2
    speed = np.hypot(u, v)
    j, i = np.unravel_index(np.argmax(speed[:-1]), speed[:-1].shape)
    k = np.fft.fftshift(np.fft.fftfreq(n, h))
    spectrum = np.abs(np.fft.fftshift(np.fft.fft2(speed))) ** 2
    return {
        "u": u,
        "energy": np.trapezoid(np.trapezoid(speed**2 / 2, x), x),
        "fastest": (float(X[j, i]), Y[j][i]),
        "stream": np.cumsum(u, axis=0) * h,
        "mean wavenumber": np.average(np.sqrt(k[:, np.newaxis] ** 2 + k**2), weights=spectrum),
        "report": f"max {speed.max():.4f} at step {steps}, finite: {np.all(np.isfinite(p))}",
    }
