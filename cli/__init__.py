"""The commands: option parsing and presentation only."""
