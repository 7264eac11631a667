"""The one training loop and its parts. It needs only torch, NumPy and safetensors."""
