"""What stands between the true state and the controller: noise and delay."""
