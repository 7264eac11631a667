"""Uploading and scoring through the API."""

import io

import numpy as np


def upload(client, filename, content):
    return client.post("/api/uploads", params={"filename": filename}, content=content).json()[
        "upload"
    ]


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def stored_files(stepwell):
    return {
        path for path in (stepwell.services.config.folder / "files").rglob("*") if path.is_file()
    }


def score_by(client, laptop, logits, **curriculum):
    body = {"file": upload(client, "mine.npz", npz(train_logits=logits)), "curriculum": curriculum}
    scoring = client.post("/api/datasets/1/scorings", json=body).json()["scoring"]
    laptop.work_off()
    return scoring
