"""A small classifier with dropout, trained by Adam in mini-batches."""

import numpy as np


def softmax(scores):
    powers = np.exp(scores - np.max(scores, axis=1, keepdims=True))
    return powers / np.sum(powers, axis=1, keepdims=True)


def main(per_class=12, classes=3, hidden=10, epochs=2):
    rng = np.random.default_rng(5)
    x, y = np.zeros((per_class * classes, 2)), np.zeros(per_class * classes, dtype="uint8")
    for c in range(classes):
        rows = range(per_class * c, per_class * (c + 1))
        radius = np.linspace(0.1, 1, per_class)
        angle = 4 * (c + radius) + 0.2 * rng.random(per_class)
        x[rows], y[rows] = np.c_[radius * np.sin(angle), radius * np.cos(angle)], c
    shapes = {"w1": (2, hidden), "b1": (1, hidden), "w2": (hidden, classes), "b2": (classes,)}
    net = {name: rng.uniform(-1, 1, s) * np.sqrt(2 / s[0]) for name, s in shapes.items()}
    moments = {name: [np.zeros_like(value), np.zeros_like(value)] for name, value in net.items()}

    losses = []
    for _ in range(epochs):
        for batch in np.array_split(np.argsort(rng.random(len(x))), 2):
            kept = (rng.random((len(batch), hidden)) > 0.1) / 0.9
            middle = np.maximum(0, np.dot(x[batch], net["w1"]) + net["b1"]) * kept
            chances = softmax(middle @ net["w2"] + net["b2"])
            right = np.clip(chances[range(len(batch)), y[batch]], 1e-12, None)
            losses.append(float(-np.log(right).mean()))
            error = (chances - np.eye(classes)[y[batch]]) / batch.size
            back = error.dot(net["w2"].T) * kept
            back[middle <= 0] = 0
            slopes = x[batch].T @ back, back.sum(0, keepdims=True), middle.T @ error, error.sum(0)
            scale = min(1.0, 1 / np.sqrt(sum(np.sum(np.square(slope)) for slope in slopes)))
            for (name, (mean, square)), slope in zip(moments.items(), slopes, strict=True):
                mean += 0.1 * (scale * slope - mean)
                square += 0.001 * ((scale * slope) ** 2 - square)
                net[name] -= 0.01 * mean / (np.sqrt(square) + 1e-8)
    scores = np.maximum(x @ net["w1"] + net["b1"], 0) @ net["w2"] + net["b2"]
    return {
        "losses": losses,
        "weights": np.concatenate([value.flatten() for value in net.values()]),
        "accuracy": f"{np.mean(scores.argmax(axis=1) == y):.2%}",
    }
