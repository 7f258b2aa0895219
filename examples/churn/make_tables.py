"""Write the tables of the tutorial's dated examples beside this file. The shop and its customers are generated."""

from pathlib import Path

import numpy as np
import pandas as pd

CUSTOMERS = 300
START, TODAY = pd.Timestamp("2025-01-06"), pd.Timestamp("2026-01-05")
HORIZON = pd.Timedelta(days=28)
PRODUCTS = ("bread", "coffee", "fruit", "tea")


def make_orders(rng: np.random.Generator) -> pd.DataFrame:
    """Each customer orders at their own pace, and often stops for good after a late delivery."""
    orders = []
    for customer in range(1, CUSTOMERS + 1):
        usual_gap, date = rng.uniform(4, 16), START + pd.Timedelta(days=int(rng.integers(250)))
        while date <= TODAY:
            late = bool(rng.random() < 0.1)
            orders.append((f"c{customer}", rng.choice(PRODUCTS), date, round(rng.lognormal(3, 0.5), 2), late))
            if rng.random() < (0.5 if late else 0.01):
                break
            date += pd.Timedelta(days=1 + int(rng.gamma(3, usual_gap / 3)))
    return pd.DataFrame(orders, columns=["customer", "product", "date", "amount", "late"]).sort_values("date")


def make_cases(orders: pd.DataFrame, date: pd.Timestamp) -> pd.DataFrame:
    """A row for each customer who ordered in the four weeks up to `date`, with what they do in the next four."""
    active = orders.customer[(orders.date > date - HORIZON) & (orders.date <= date)].drop_duplicates()
    later = orders[(orders.date > date) & (orders.date <= date + HORIZON)]
    cases = pd.DataFrame({"id": active + f"-{date:%Y-%m-%d}", "customer": active, "date": date})
    cases["churned"] = np.where(active.isin(later.customer), "no", "yes")
    cases["spend"] = active.map(later.groupby("customer").amount.sum()).fillna(0).round(2)
    return cases


if __name__ == "__main__":
    folder = Path(__file__).parent
    all_orders = make_orders(np.random.default_rng(0))
    dates = pd.date_range(START + HORIZON, TODAY - HORIZON, freq=HORIZON)
    all_orders.to_csv(folder / "orders.csv", index=False)
    pd.concat([make_cases(all_orders, date) for date in dates]).to_csv(folder / "cases.csv", index=False)
    make_cases(all_orders, TODAY).drop(columns=["churned", "spend"]).to_csv(folder / "today.csv", index=False)
