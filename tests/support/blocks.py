"""Designs with blocks of every kind, and the dense algebra that the solver must agree with."""

import numpy as np
from scipy import linalg

from pacbayes._fit.blocks import Block


def one_hot(codes, levels):
    return np.eye(levels)[codes]


def hats(x, size):
    """Of values in [0, 1]."""
    return np.maximum(1 - np.abs(x[:, None] * (size - 1) - np.arange(size)), 0)


def roughness(size, order=2):
    steps = np.diff(np.eye(size), order, axis=0)
    return steps.T @ steps


def assemble(**parts):
    """The design and the blocks, from each block's columns or (columns, options of Block)."""
    columns, blocks = [], []
    for name, part in parts.items():
        values, options = part if isinstance(part, tuple) else (part, {})
        values = values.reshape(len(values), -1)
        blocks.append(Block(name, sum(c.shape[1] for c in columns), values.shape[1], **options))
        columns.append(values)
    return np.hstack(columns), blocks


def flat(values):
    return values, {"flat": True}


def group(codes, levels, *slopes, **options):
    own = one_hot(codes, levels)
    runs = [own, *(own * slope[:, None] for slope in slopes)]
    return np.hstack(runs), {"width": len(runs), **options}


def prior_covariance(block, variance):
    if len(block.penalties) == 2:
        first, second = np.maximum(variance, 1e-11 * np.max(variance) + 1e-200)
        return linalg.inv(block.penalties[0] / first + block.penalties[1] / second)
    if block.penalties:
        return variance * linalg.inv(block.penalties[0])
    return np.kron(np.atleast_2d(variance), np.eye(block.size // block.width))


def split_design(Z, blocks, variances):
    """The flat columns and a root of the others' prior covariance, as maps to all coefficients."""
    columns, roots = [], []
    places = np.eye(Z.shape[1] + 1)
    for block in blocks:
        own = places[:, block.start : block.start + block.size]
        if block.flat:
            columns.append(own)
        else:
            values, vectors = linalg.eigh(prior_covariance(block, variances[block.name]))
            roots.append(own @ vectors * np.sqrt(np.maximum(values, 0)))
    return np.hstack([*columns, places[:, -1:]]), np.hstack([places[:, :0], *roots])


def log_density_of_contrasts(Z, y, blocks, variances, noise):
    to_flat, root = split_design(Z, blocks, variances)
    Z = np.c_[Z, np.ones(len(Z))]
    contrasts = linalg.null_space((Z @ to_flat).T).T
    spread, z = contrasts @ Z @ root, contrasts @ y
    factor = linalg.cholesky(spread @ spread.T + noise * np.eye(len(z)), lower=True)
    white = linalg.solve_triangular(factor, z, lower=True)
    return -(len(z) * np.log(2 * np.pi) + white @ white) / 2 - np.log(np.diag(factor)).sum()


def posterior(Z, y, blocks, variances, noise):
    """The mean and covariance of the coefficients and then the intercept."""
    to_flat, root = split_design(Z, blocks, variances)
    basis = np.c_[to_flat, root]
    design = np.c_[Z, np.ones(len(Z))] @ basis
    prior = np.diag(np.arange(basis.shape[1]) >= to_flat.shape[1])
    inverse = linalg.inv(design.T @ design / noise + prior)
    return basis @ inverse @ design.T @ y / noise, basis @ inverse @ basis.T
