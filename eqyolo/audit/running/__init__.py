"""Running the models: from pictures to one `Record` for each model and picture, kept in a `Journal`.

`trials` says what is tried, and `models` on what. `pictures` is the loop: `passes` runs the network, `records` matches
its boxes with the labels, `outcomes` says what became of each object, and `journal` stores the result.
"""
