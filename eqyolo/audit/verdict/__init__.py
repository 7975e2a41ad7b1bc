"""What the results mean: `findings` holds the rules, `sentences` and `overall` the words, `commands` what to run."""
