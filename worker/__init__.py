"""The PyTorch side. Only `jobs` touches the store or Celery."""
