"""Finding the recipe whose lines look like a user's."""
