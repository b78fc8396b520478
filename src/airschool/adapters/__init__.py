"""Other libraries' interfaces to airschool's tasks."""
