"""The networks: LSPI, HAN, and the attention and sparse products that they share."""
