"""Constant matrices that multiply trainable ones, sparse wherever they are sparse."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


class SparseMatrix:
    """A CSR matrix on a device. Its columns may be in any order, and a stored zero is an entry.

    Products run through `embedding_bag`, which on a CPU is two to three times as fast as torch's CSR product.

    Args:
        matrix: The (rows, columns) matrix, whose values become float32.
        device: Where to keep it.
    """

    def __init__(self, matrix: sp.csr_array, device: torch.device | str = "cpu") -> None:
        self.shape, self.device = matrix.shape, device
        self.indptr = self._tensor(matrix.indptr, np.int32)
        self.indices = self._tensor(matrix.indices, np.int32)
        self.values = self._tensor(matrix.data, np.float32)

    @property
    def nbytes(self) -> int:
        """The room that it takes once it has been through a backward pass."""
        return 24 * len(self.indices) + 4 * sum(self.shape)

    @cached_property
    def owners(self) -> Tensor:
        """The (entries,) row number of each entry."""
        return torch.repeat_interleave(self.indptr.diff())

    @cached_property
    def transposed(self) -> tuple[SparseMatrix, Tensor]:
        """The transpose, kept for backward passes, and where each of its entries stands in this matrix."""
        places = np.arange(len(self.indices), dtype=np.int32)
        flipped = sp.csr_array((places, self.indices.cpu().numpy(), self.indptr.cpu().numpy()), self.shape).T.tocsr()
        order = self._tensor(flipped.data, np.int32)
        flipped.data = self.values.index_select(0, order).cpu().numpy()
        return SparseMatrix(flipped, self.device), order

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.times(dense)

    def times(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """The product with the (columns, width) `dense`, with constant (entries,) `values` in place of its own."""
        return _Product.apply(dense, self, values)

    def transposed_times(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """The transpose's product with the (rows, width) `dense`. `values` are in this matrix's order of entries."""
        flipped, order = self.transposed
        return flipped.reduce(dense, "sum", flipped.values if values is None else values.index_select(0, order))

    def reduce(self, dense: Tensor, mode: str, values: Tensor | None = None) -> Tensor:
        """Reduce, for each row, the rows of `dense` that its entries name. An empty row gives zeros.

        Args:
            dense: (columns, width) tensor.
            mode: `sum` or `max`.
            values: (entries,) weights of a sum, or None for ones.

        Returns:
            (rows, width) tensor.
        """
        if not len(self.indices):
            return dense.new_zeros(self.shape[0], dense.shape[1])
        weights = None if values is None else values.to(dense.dtype)
        return embedding_bag(
            self.indices,
            dense.contiguous(),
            self.indptr,
            mode=mode,
            per_sample_weights=weights,
            include_last_offset=True,
        )

    def _tensor(self, array: np.ndarray, dtype: type) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, dtype)).to(self.device)


class _Product(torch.autograd.Function):
    """A product whose gradient comes from the kept transpose, which torch would find by sorting every time."""

    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: SparseMatrix, values: Tensor | None) -> Tensor:
        context.matrix = matrix
        context.save_for_backward(values)
        return matrix.reduce(dense.detach(), "sum", matrix.values if values is None else values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.matrix.transposed_times(gradient, *context.saved_tensors), None, None


def multiply(matrix: np.ndarray | sp.csr_array, dense: np.ndarray) -> np.ndarray:
    """The float32 product of `matrix` and `dense`, on all cores."""
    return (on_device(matrix, torch.device("cpu")) @ torch.from_numpy(dense)).numpy()


def on_device(matrix: np.ndarray | sp.csr_array, device: torch.device) -> Tensor | SparseMatrix:
    """`matrix` on `device`, as a tensor if it is dense."""
    return torch.from_numpy(matrix).to(device) if isinstance(matrix, np.ndarray) else SparseMatrix(matrix, device)


def compact(matrices: list[sp.csr_array], also: np.ndarray | None = None) -> tuple[np.ndarray, list[sp.csr_array]]:
    """The columns that any of the `matrices` use or that `also` names, and the matrices over those columns alone."""
    used = np.zeros(matrices[0].shape[1], bool)
    for matrix in matrices:
        used[matrix.indices] = True
    if also is not None:
        used[also] = True
    sources = np.flatnonzero(used)
    if len(sources) == len(used):
        return sources, matrices
    places = np.cumsum(used, dtype=np.int32) - 1
    return sources, [sp.csr_array((m.data, places[m.indices], m.indptr), (m.shape[0], len(sources))) for m in matrices]
