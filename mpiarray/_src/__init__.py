"""The private part of the package. `docs/architecture.md` describes its layers."""
