"""The published experiments: what to train, how to run it once, and what to make of it."""

# Each experiment's name and title, in the report's order. `experiments.py` defines them.
TITLES = {
    "methods": "Every method",
    "claims": "The published claims",
    "training": "Loss and accuracy",
    "solver": "Learning rate and dropout",
    "grid": "Encoder and decoder depth",
    "scans": "Real training data",
    "pca": "Principal components",
    "reconstructions": "Reconstructions",
    "queries": "Queries and their best models",
    "settings": "The open settings",
}
