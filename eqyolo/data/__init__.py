"""Pictures, labels and data sets, as NumPy arrays. Imports nothing else of eqyolo but its errors, and no torch.

`open` opens a data set with the readers in `formats`, and gives the types of `dataset` and `labels`. `pictures` reads
pixels. `digits` generates OD-MNIST.
"""
