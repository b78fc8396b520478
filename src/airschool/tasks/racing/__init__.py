"""Racing through gates against the clock."""
