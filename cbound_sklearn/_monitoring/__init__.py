"""What a model keeps of its rows, to hold new ones against."""
