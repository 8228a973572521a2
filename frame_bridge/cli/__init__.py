"""The ``frame-bridge`` command."""
