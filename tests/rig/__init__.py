"""Real kernels on simulated machines, and the notebooks that are played in them."""
