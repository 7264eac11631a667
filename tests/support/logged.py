"""Runs that were trained elsewhere."""

import io

import numpy as np

EPOCH = {"updates": 4, "samples": 50, "test_loss": 1.5}


def log(client, study, arm, seed, labels, epochs=2, **more):
    predicted = np.random.default_rng([seed, len(arm)]).choice(labels, (epochs, len(labels)))
    np.savez(file := io.BytesIO(), predicted=predicted, labels=labels)
    name = client.post("/api/uploads?filename=run.npz", content=file.getvalue()).json()["upload"]
    body = {"arm": arm, "seed": seed, "file": name, "epochs": [EPOCH] * epochs} | more
    return client.post(f"/api/studies/{study}/runs", json=body)
