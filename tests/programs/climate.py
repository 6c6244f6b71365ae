"""Anomalies, trends and patterns in monthly temperatures with gaps."""

import numpy as np


def main(years=4, rows=6, columns=8):
    rng = np.random.default_rng(11)
    months = np.arange(12 * years)
    lat, lon = np.linspace(-75, 75, rows), np.arange(0, 360, 360 / columns)
    season = np.sin(2 * np.pi * months / 12).reshape(-1, 1, 1) * np.sign(lat)[:, None]
    field = 15 + 10 * season + 0.02 * months[:, None, None] + np.cos(np.deg2rad(lon))
    field = (field + rng.uniform(-1, 1, field.shape)).astype(np.float32).astype(float)
    field[rng.random(field.shape) < 0.02] = np.nan

    normal = np.nanmean(field.reshape(years, 12, rows, columns), axis=0)
    anomaly = field - np.tile(normal, (years, 1, 1))
    weights = np.broadcast_to(np.cos(np.radians(lat))[:, None], (rows, columns))
    series = np.nansum(anomaly * weights, axis=(1, 2)) / (weights * ~np.isnan(anomaly)).sum((1, 2))
    slope, intercept = np.polyfit(months, series, 1)
    smooth = np.convolve(series, np.ones(5) / 5, mode="valid")

    point = field[:, 2, 3].copy()
    point[7] = np.nan
    gaps = np.isnan(point)
    point[gaps] = np.interp(months[gaps], months[~gaps], point[~gaps])
    filled = np.nan_to_num(anomaly).reshape(len(months), -1)
    design = np.column_stack([np.ones_like(months), months])
    trends = np.linalg.lstsq(design, filled, rcond=None)[0][1].reshape(rows, columns)
    hot = field > np.nanpercentile(field, 90, axis=0)
    counts, edges = np.histogram(anomaly[np.isfinite(anomaly)], bins=np.arange(-2, 2.1, 0.5))
    return {
        "line": (slope * 120, intercept, np.std(series - np.polyval([slope, intercept], months))),
        "smooth": smooth,
        "trends": trends,
        "lagged": np.corrcoef(series[1:], series[:-1])[0, 1],
        "leading mode": np.linalg.eigh(np.cov(filled, rowvar=False))[0][::-1][:2],
        "period": 1 / np.fft.rfftfreq(len(point))[1 + np.abs(np.fft.rfft(point)[1:]).argmax()],
        "hot months": np.count_nonzero(hot, axis=(1, 2)),
        "tropics": np.nanmedian(field[:, np.abs(lat) < 23.5]),
        "zones": np.select([lat < -30, lat > 30], [-1, 1], default=0)[np.digitize([0], lat)],
        "histogram": (counts, np.round(edges, 1)),
        "peaks": np.lib.stride_tricks.sliding_window_view(series, 6).max(axis=1),
    }
