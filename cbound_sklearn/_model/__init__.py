"""The frozen, fitted vote, and what is read off it."""
