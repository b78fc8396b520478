"""Drawing scenes and charts, with no screen."""
