"""Flight logs: reading each format, and putting what they hold on one clock."""
