"""The paper's experiments on any graph. This is the one place that drives both building and training."""

STUDIES = {
    "compare": "LSPI, HAN and the features alone, with t-SNE (Tables 3 and 4, Figure 5).",
    "ablation": "Without large paths, without small ones, and with other ways to select (Figure 6).",
    "sweep": "A sweep of tau and T, with a recommendation (Figure 7, Tables 6 and 7).",
    "lengths": "A short path against its double, for HAN and LSPI (Figure 3, Table 5).",
    "robustness": "Deleting 1/50 to 1/5 of the nodes (Figure 8).",
}
DEFAULT_RUNS = 5
PAPER_DATASETS = ("acm", "imdb", "yelp")
