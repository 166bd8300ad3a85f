"""The records of linalg and of the distributions, in PyTorch."""

from collections.abc import Callable

import torch
from torch import Tensor, linalg
from torch.distributions import Bernoulli, Categorical, MultivariateNormal, Normal, kl_divergence

Op = Callable[..., Tensor]


def steadied(x: Tensor) -> Tensor:
    rows, columns = x.shape[-2:]
    side = max(rows, columns)
    return x * (0.4 / side) + (torch.eye(side, dtype=x.dtype) * torch.linspace(1, 3, side, dtype=x.dtype))[:rows, :columns]


def covariance_from(x: Tensor) -> Tensor:
    return steadied(x + x.mT)


def lower_mirrored(x: Tensor) -> Tensor:
    """PyTorch reads the lower triangle too, but its gradient would be that of a symmetric matrix."""
    return x.tril() + x.tril(-1).mT


def qr(x: Tensor) -> Tensor:
    q, r = linalg.qr(steadied(x))
    return torch.cat([q, r.mT], -2) * r.diagonal(0, -2, -1).sign().unsqueeze(-2)


def svd(full_matrices: bool) -> Op:
    def op(x: Tensor) -> Tensor:
        u, s, vh = linalg.svd(steadied(x), full_matrices)
        k = s.shape[-1]
        return u[..., :k] * (s**3 / 27).unsqueeze(-2) @ vh[..., :k, :]

    return op


def inverse_by_eigenvectors(a: Tensor) -> Tensor:
    values, vectors = linalg.eigh(a)
    return vectors / values.unsqueeze(-2) @ vectors.mT


def triangular(**options: bool) -> Op:
    return lambda a, b: linalg.solve_triangular(steadied(a), b, **options)


def gaussian(mean: Tensor, makings: Tensor) -> MultivariateNormal:
    return MultivariateNormal(mean, covariance_from(makings))


def with_noise(noise: Tensor) -> dict[str, Op]:
    """The draws, from Reel's standard normal values, of which a smaller draw takes the first."""

    def joint(mean: Tensor, makings: Tensor) -> Tensor:
        return mean + noise.flatten()[: mean.numel()].view_as(mean) @ gaussian(mean, makings).scale_tril[0].mT

    return {"Normal rsample": lambda mean, scale: mean + scale * noise, "MultivariateNormal rsample": joint}


LINALG: dict[str, Op] = {
    "cholesky": lambda x: linalg.cholesky(covariance_from(x)),
    "cholesky of a lower triangle": lambda x: linalg.cholesky(lower_mirrored(steadied(x))),
    **dict.fromkeys(["solve", "solve with one matrix"], lambda a, b: linalg.solve(steadied(a), b)),
    "solve for vectors": lambda a, b: linalg.solve(steadied(a).flip(-1), b),
    "solve_triangular": triangular(upper=False),
    "solve_triangular from the right": triangular(upper=True, left=False),
    "solve_triangular with a unit diagonal": triangular(upper=True, unitriangular=True),
    "inv": lambda x: linalg.inv(steadied(x)),
    "logdet": lambda x: torch.logdet(steadied(x)),
    "slogdet": lambda x: torch.mul(*linalg.slogdet(steadied(x).roll(1, -1))),
    **dict.fromkeys(["qr", "qr of a wide matrix"], qr),
    "eigh": lambda x: inverse_by_eigenvectors(covariance_from(x)),
    "eigh of a lower triangle": lambda x: inverse_by_eigenvectors(lower_mirrored(steadied(x))),
    "svd": svd(False),
    "svd of a wide matrix in full": svd(True),
}
DISTRIBUTIONS: dict[str, Op] = {
    "Normal log_prob": lambda mean, scale, x: Normal(mean, scale).log_prob(x),
    "Normal entropy": lambda mean, scale: Normal(mean, scale).entropy(),
    "kl_divergence of Normal": lambda *x: kl_divergence(Normal(*x[:2]), Normal(*x[2:])),
    "MultivariateNormal log_prob": lambda mean, makings, x: gaussian(mean, makings).log_prob(x),
    "MultivariateNormal log_prob with one covariance": lambda mean, makings, x: gaussian(mean, makings).log_prob(x),
    "MultivariateNormal entropy": lambda mean, makings: gaussian(mean, makings).entropy(),
    "kl_divergence of MultivariateNormal": lambda *x: kl_divergence(gaussian(*x[:2]), gaussian(*x[2:])),
    "Categorical log_prob": lambda logits, x: Categorical(logits=logits).log_prob(x),
    "Categorical log_prob from probabilities": lambda probs, x: Categorical(probs).log_prob(x),
    "Categorical entropy": lambda logits: Categorical(logits=logits).entropy(),
    "kl_divergence of Categorical": lambda p, q: kl_divergence(Categorical(logits=p), Categorical(logits=q)),
    "Bernoulli log_prob": lambda logits, x: Bernoulli(logits=logits).log_prob(x.to(logits.dtype)),
    "Bernoulli entropy": lambda probs: Bernoulli(probs).entropy(),
    "kl_divergence of Bernoulli": lambda p, q: kl_divergence(Bernoulli(p), Bernoulli(logits=q)),
}
