"""A run: the folder that training writes, and the handle that opens it."""
