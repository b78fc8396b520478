"""What an aircraft is asked to do."""
