"""Stored images, logits and scores, for server and worker alike."""
