"""Weighted, penalised least squares on the labels' targets, with exact left-out scores at the cost of one fit."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy

from shotcast.learning.centres import times
from shotcast.learning.sample import Sample

Solution: TypeAlias = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]
"""The coefficients, and `ExactFit.left_out`."""


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """R with R R' = matrix^-1, from the upper triangle of a positive definite matrix, which is overwritten."""
    diagonal = np.diag_indices(len(matrix))
    matrix[diagonal] *= 1 + 4 * len(matrix) * np.finfo(matrix.dtype).eps  # a penalty can be under the rounding error
    factorise, invert = scipy.linalg.lapack.get_lapack_funcs(("potrf", "trtri"), (matrix,))
    root, failed = factorise(matrix, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return invert(root, overwrite_c=True)[0]


def by_rows(sample: Sample, root: np.ndarray, gram: Callable[[np.ndarray], np.ndarray]) -> Solution:
    """A = (G + penalty W^-1)^-1 Y, a coefficient for each row, where root root' is that inverse.

    With M that inverse, leaving out group g takes M_:g M_gg^-1 A_g from A, so its own scores are Y_g - M_gg^-1 A_g.
    `gram` gives other rows' lines of G.
    """
    coefficients = root @ (root.T @ sample.targets(slice(None)).astype(root.dtype))

    def left_out(positions: np.ndarray) -> np.ndarray:
        misses = solve_each(root[positions] @ root[positions].mT, coefficients[positions])
        if sample.as_new is None:
            return sample.targets(positions) - misses
        lines = gram(sample.as_new.read(positions.ravel())).astype(root.dtype).reshape(*positions.shape, -1)
        return times(lines, coefficients) - times(lines, root) @ root[positions].mT @ misses

    return coefficients, left_out


def by_columns(sample: Sample, expand: Callable[[np.ndarray], np.ndarray], penalty: np.ndarray) -> Solution:
    """B = (X'WX + penalty)^-1 X'WY, a coefficient for each column of X = expand(rows). `penalty` is overwritten.

    With H the hat matrix, group g's residuals without it are (I - H_gg)^-1 times its residuals with it.
    """
    system, sums = penalty.T, np.zeros((sample.classes, len(penalty)))  # BLAS adds in place in Fortran's order
    for part, block in sample.blocks(max(len(penalty), sample.classes)):
        inputs, weights = expand(block), sample.weights[part]
        sums += scipy.sparse.csr_array(sample.targets(part).T * weights) @ inputs
        system = scipy.linalg.blas.dsyrk(1.0, (inputs * np.sqrt(weights)[:, None]).T, 1.0, system, overwrite_c=True)
    root = inverse_root(system)
    coefficients = root @ (root.T @ sums.T)

    def left_out(positions: np.ndarray) -> np.ndarray:
        inputs, wanted = expand(sample.read(positions.ravel())), sample.targets(positions)
        residuals = wanted - times(inputs, coefficients).reshape(wanted.shape)
        halves = scipy.linalg.blas.dtrmm(1.0, root, inputs.T, trans_a=True).T.reshape(*positions.shape, -1)
        hats = halves @ halves.mT * sample.weights[positions][:, None]
        misses = solve_each((1 + 1e-12) * np.eye(positions.shape[1]) - hats, residuals)
        if sample.as_new is None:
            return wanted - misses
        new = expand(sample.as_new.read(positions.ravel())).reshape(*positions.shape, -1)
        return times(new, coefficients) - times(new, root) @ halves.mT * sample.weights[positions][:, None] @ misses

    return coefficients, left_out


def solve_each(matrices: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return sides / matrices if matrices.shape[-1] == 1 else np.linalg.solve(matrices, sides)
