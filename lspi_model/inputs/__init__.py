"""From an artifact to tensors: named views, scaling, edge weights and batches."""
