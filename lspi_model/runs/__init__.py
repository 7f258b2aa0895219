"""Training runs, their saved models, and predictions from them."""
