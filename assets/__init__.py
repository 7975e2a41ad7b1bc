"""Shipped weights, sample pictures and the digits that OD-MNIST is made from. No code."""
