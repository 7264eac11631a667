"""The worker's side of each modality."""
