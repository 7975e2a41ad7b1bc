"""How colour becomes grey."""

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # the weights of red, green and blue in ITU-R BT.601
