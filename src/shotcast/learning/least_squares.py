"""Weighted, penalised least squares on one-hot labels, with exact left-out scores at the cost of one fit."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas, lapack

from shotcast.learning.centres import add_to_classes, times
from shotcast.learning.sample import Sample

Solution: TypeAlias = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]
"""The coefficients, and `Fit.left_out`."""


def targets(sample: Sample, places: np.ndarray | slice) -> np.ndarray:
    return 1.0 * (sample.codes[places][..., None] == np.arange(sample.classes))


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """R with R R' = matrix^-1, from the upper triangle of a positive definite matrix, which is overwritten."""
    diagonal = np.diag_indices(len(matrix))
    matrix[diagonal] *= 1 + 4 * len(matrix) * np.finfo(matrix.dtype).eps  # a penalty can be under the rounding error
    factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (matrix,))
    root, failed = factorise(matrix, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return invert(root, overwrite_c=True)[0]


def by_rows(sample: Sample, root: np.ndarray) -> Solution:
    """A = (G + penalty W^-1)^-1 Y, a coefficient for each row, where root root' is that inverse.

    Without group g, its scores are Y_g - [(G + penalty W^-1)^-1]_gg^-1 A_g.
    """
    coefficients = root @ (root.T @ targets(sample, slice(None)).astype(root.dtype))

    def left_out(places: np.ndarray) -> np.ndarray:
        return targets(sample, places) - solve_each(root[places] @ root[places].mT, coefficients[places])

    return coefficients, left_out


def by_columns(sample: Sample, expand: Callable[[np.ndarray], np.ndarray], penalty: np.ndarray) -> Solution:
    """B = (X'WX + penalty)^-1 X'WY, a coefficient for each column of X = expand(rows). `penalty` is overwritten.

    With H the hat matrix, group g's residuals without it are (I - H_gg)^-1 times its residuals with it.
    """
    system, sums = penalty.T, np.zeros((sample.classes, len(penalty)))  # BLAS adds in place in Fortran's order
    for part, block in sample.blocks(len(penalty)):
        inputs, weights = expand(block), sample.weights[part]
        add_to_classes(sums, inputs, sample.codes[part], weights)
        system = blas.dsyrk(1.0, (inputs * np.sqrt(weights)[:, None]).T, 1.0, system, overwrite_c=True)
    root = inverse_root(system)
    coefficients = root @ (root.T @ sums.T)

    def left_out(places: np.ndarray) -> np.ndarray:
        inputs, wanted = expand(sample.read(places.ravel())), targets(sample, places)
        residuals = wanted - times(inputs, coefficients).reshape(wanted.shape)
        halves = blas.dtrmm(1.0, root, inputs.T, trans_a=True).T.reshape(*places.shape, -1)
        hats = halves @ halves.mT * sample.weights[places][:, None]
        return wanted - solve_each((1 + 1e-12) * np.eye(places.shape[1]) - hats, residuals)

    return coefficients, left_out


def solve_each(matrices: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return sides / matrices if matrices.shape[-1] == 1 else np.linalg.solve(matrices, sides)
