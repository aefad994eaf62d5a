"""How the simulated models score. Every model's good payments are standard normal, so a cut stands for an FPR."""

import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

POOL = 2_000_000
# How alike two models' scores are, on frauds and on good payments, and how alike one model's are on one card.
FRAUD_CORRELATION, GOOD_CORRELATION, CARD_CORRELATION = 0.76, 0.9, 0.7
# A real curve has a few hundred frauds and a world has thousands, which would turn its sampling noise into cliffs. So
# it is smoothed by a normal kernel this wide, about half of what Silverman's rule gives.
SMOOTHING = 0.2


@dataclass(frozen=True, eq=False)
class RealCurve:
    """A real model's ROC curve: where each of its frauds stands among its good payments."""

    ascending: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, fraud: np.ndarray) -> "RealCurve":
        order = np.argsort(-scores, kind="stable")
        good_above = np.cumsum(~fraud[order])[fraud[order]]
        # Frauds between the same two good payments are spread over the gap.
        within = np.concatenate([np.arange(1, n + 1) / (n + 1) for n in np.unique(good_above, return_counts=True)[1]])
        places = -ndtri((good_above + within) / ((~fraud).sum() + 1))
        smoothed = np.sort(np.add.outer(places, SMOOTHING * ndtri(np.linspace(0.01, 0.99, 50))).ravel())
        return cls(smoothed)

    def score(self, normal: np.ndarray) -> np.ndarray:
        """Turn standard normal draws into the scores of frauds."""
        return np.interp(normal, self._normals, self.ascending)

    def normal(self, score: np.ndarray) -> np.ndarray:
        return np.interp(score, self.ascending, self._normals)

    @cached_property
    def _normals(self) -> np.ndarray:
        return ndtri((np.arange(len(self.ascending)) + 0.5) / len(self.ascending))


def correlated(random: np.random.Generator, rows: int, models: int, correlation: float) -> np.ndarray:
    shared, apart = random.standard_normal((rows, 1)), random.standard_normal((rows, models))
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * apart


@cache
def good_scores(models: int, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Give a pool of the good payments' scores in which some model reaches the floor, and one of the others."""
    scores = correlated(np.random.default_rng(0), POOL, models, GOOD_CORRELATION)
    high = scores.max(1) >= floor
    return scores[high], scores[~high]


@cache
def real_curves() -> list[RealCurve]:
    """Give the curves of the public data in $SHADOW_TEST_DATA: the Handbook's three models, and two fitted to ULB."""
    if not (folder := os.environ.get("SHADOW_TEST_DATA")):
        return []
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    handbook, ulb = (pl.read_parquet(Path(folder, f"{name}.parquet")) for name in ("handbook-scores", "ulb"))
    fraud = handbook["TX_FRAUD"].to_numpy() > 0
    curves = [RealCurve.of(handbook[name].to_numpy(), fraud) for name in ("logreg", "forest", "xgboost")]
    features, fraud = ulb.select("^V.*$").to_numpy(), ulb["Class"].to_numpy() > 0
    trees = HistGradientBoostingClassifier(max_iter=30, max_depth=4, class_weight="balanced", random_state=0)
    for model in (LogisticRegression(), trees):
        curves.append(RealCurve.of(cross_val_predict(model, features, fraud, cv=2, method="decision_function"), fraud))
    return curves
