"""Pictures, labels and data sets, as NumPy arrays. Imports nothing else of eqyolo but its errors, and no torch."""
