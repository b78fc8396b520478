"""Finding the usual mistakes in a user's task before it is trained."""
