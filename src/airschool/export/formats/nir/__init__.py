"""Spiking policies in NIR, the exchange format of neuromorphic simulators and chips."""
