"""Reverse-mode gradients: a tape of base operations, and one adjoint for each storage."""
