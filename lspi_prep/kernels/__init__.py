"""Numba kernels. They check no bounds, so their callers validate every index first.

Kernels allocate nothing. Each works in a scratch record, which a plain Python function beside it allocates.
"""
