"""What predicting classes and predicting values share: a network's and trees' outputs for each node, blended."""
