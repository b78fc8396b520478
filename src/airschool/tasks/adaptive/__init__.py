"""The recurrent controller for quadrotors whose dynamics are unknown."""
