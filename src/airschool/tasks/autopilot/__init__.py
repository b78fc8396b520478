"""One policy for a whole flight, with the guidance and the landing detector that go round it."""
