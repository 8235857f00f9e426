"""Where the swap survives: learning rates against the length of training."""
