"""Users' X, y, weights and groups go in; checked tables and arrays come out."""
