"""Classical controllers, and the interface they share with learned ones."""
