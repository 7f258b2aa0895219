"""Why a model predicts what it does: each path's contribution, and the evidence behind it in the user's own words."""
