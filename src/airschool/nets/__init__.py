"""Networks, and the normaliser in front of them."""
