"""Trains two versions of a champion, and a better challenger, on simulated history."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from shadow.simulation.traffic import simulate
from shadow.simulation.world import TRAINED_THROUGH, World

CHAMPION_FEATURES = ["amount", "device_age_days", "distance_km", "attempts_last_hour", "merchant_risk"]
# The challenger trades the device's age, which the planted creep moves, for a signal the champion lacks.
CHALLENGER_FEATURES = ["amount", "distance_km", "attempts_last_hour", "merchant_risk", "ip_risk", "channel"]


@dataclass(frozen=True)
class Trained:
    estimator: Any

    def score(self, payments: pl.DataFrame) -> np.ndarray:
        with threadpool_limits(1):
            features = payments.select(*self.estimator.feature_names_in_).to_pandas()
            return np.asarray(self.estimator.predict_proba(features)[:, 1])


def train(world: World) -> tuple[Trained, Trained, Trained]:
    """Return the champion, the champion retrained on later days, and the challenger."""
    history = simulate(
        dataclasses.replace(world, last_day=TRAINED_THROUGH, days=28, per_day=5000, seed=world.seed + 1, creep_days=0)
    )
    linear = make_pipeline(
        FunctionTransformer(np.log1p, feature_names_out="one-to-one"), StandardScaler(), LogisticRegression()
    )
    trees = HistGradientBoostingClassifier(
        max_iter=50,
        learning_rate=0.15,
        max_leaf_nodes=12,
        l2_regularization=10,
        categorical_features=["channel"],
        early_stopping=False,
        random_state=0,
    )
    half = history.height // 2
    return (
        _fit(linear, history[:half], CHAMPION_FEATURES),
        _fit(clone(linear), history[half:], CHAMPION_FEATURES),
        _fit(trees, history, CHALLENGER_FEATURES),
    )


def _fit(estimator: Any, history: pl.DataFrame, features: list[str]) -> Trained:
    with threadpool_limits(1):
        return Trained(estimator.fit(history.select(features).to_pandas(), history["is_fraud"].to_numpy()))
