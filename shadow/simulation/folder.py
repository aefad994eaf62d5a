"""The demo's folder. Only what the demo itself wrote there is ever replaced."""

import fcntl
import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

import joblib

from shadow.config.kafka import Kafka
from shadow.errors import InputError
from shadow.simulation import policy
from shadow.simulation.production import Scenario
from shadow.simulation.world import TRAINED_THROUGH
from shadow.store.db.embedded.lifetime import USERS, locked

SETTINGS = "shadow.toml"
PAYMENTS = "payments.parquet"
CHARGEBACKS = "chargebacks.csv"
DATA = ".shadow"
MARK = ".shadow-demo"
"""Holds the hash of the settings as the demo wrote them."""

TEMPLATE = """\
# Written by `shadow demo`. The payments and chargebacks are simulated.
data_dir = "{data}"
{kafka}
[transactions]
amount = "amount"
currency = "currency"
card = "card_id"
segments = ["country", "channel", "card_brand"]
features = ["device_age_days"]  # which only production's model reads

[declines]
by = "field"
field = "decision"
values = ["declined", "3ds_failed"]
elsewhere = ["do_not_honour"]  # refused by the issuer
propensity = "approval_probability"  # {world.holdout:.0%} of the champion's declines are let through at random

[labels]
maturity_days = {world.maturity_days}

[models.prod]  # logistic regression, which production runs and has retrained once
role = "champion"
field = "prod_score"
version_field = "prod_version"
rules = [
{rules}]

[models.challenger]  # gradient-boosted trees, which shadow runs
path = "challenger.joblib"
trained_through = {trained_through}
rules = [
{rules}]

[actions.challenge]  # 3-D Secure
stops_fraud = {policy.CHALLENGE_STOPS_FRAUD}
stops_good = {policy.CHALLENGE_STOPS_GOOD}
cost = {policy.CHALLENGE_COST}

[costs]
missed_fraud_fee = {policy.MISSED_FRAUD_FEE}
false_positive = {policy.FALSE_POSITIVE}

[schemes]
field = "card_brand"

[review]
top_k = 30
"""


def check_folder(folder: Path) -> None:
    """Raise InputError unless the folder is new, empty, or an earlier demo's that is unchanged and idle."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MARK).is_file():
        raise InputError(f"{folder} exists and was not made by the demo. Name a new folder with --dir.")
    if (folder / SETTINGS).exists() and _hash((folder / SETTINGS).read_bytes()) != (folder / MARK).read_text():
        raise InputError(
            f"{folder / SETTINGS} has changed since the demo wrote it. "
            "Delete it to start afresh, or name a new folder with --dir."
        )
    try:
        with suppress(FileNotFoundError), locked(folder / DATA / "postgres" / USERS, fcntl.LOCK_EX | fcntl.LOCK_NB):
            pass
    except BlockingIOError:
        raise InputError(f"Another command is using {folder}. Stop it, or name a new folder with --dir.") from None


def write_folder(folder: Path, scenario: Scenario, kafka: Kafka | None) -> Path:
    """Start the folder afresh and return its settings file."""
    check_folder(folder)
    rules = "".join(f'  {{ when = "{when}", action = "{action}" }},\n' for when, action in policy.RULES)
    text = TEMPLATE.format(
        data=DATA,
        kafka=kafka_section(kafka) if kafka else "",
        world=scenario.world,
        rules=rules,
        policy=policy,
        trained_through=TRAINED_THROUGH,
    )
    if shares := ", ".join(f"{day} = {share}" for day, share in scenario.world.ramp_shares.items()):
        text += f'\n[ramp]\nfield = "arm"\nshares = {{ challenger = {{ {shares} }} }}\n'
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SETTINGS).unlink(missing_ok=True)
    (folder / MARK).write_text(_hash(text.encode()))
    (folder / SETTINGS).write_bytes(text.encode())
    with suppress(FileNotFoundError):
        shutil.rmtree(folder / DATA)
    joblib.dump(scenario.challenger.estimator, folder / "challenger.joblib")
    scenario.payments.write_parquet(folder / PAYMENTS)
    scenario.chargebacks.write_csv(folder / CHARGEBACKS, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return folder / SETTINGS


def kafka_section(kafka: Kafka) -> str:
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in kafka.model_dump(exclude_unset=True).items())
    return f"\n[kafka]\n{''.join(lines)}"


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
