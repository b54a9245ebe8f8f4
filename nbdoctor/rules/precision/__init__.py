"""Precision: the number formats do not go together, or not with this device."""

SYMPTOMS = ("dtype", "raw-bytes", "precision", "amp", "operator")
