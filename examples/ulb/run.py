"""Send the ULB card payments through Kafka, two models and Postgres, with labels that arrive later."""

import argparse
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import joblib
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from shadow.cli.script import commands_on
from shadow.errors import InputError, ShadowError
from shadow.simulation.folder import kafka_section
from shadow.simulation.producer import scratch_topics, send
from shadow.simulation.production import delays
from shadow.simulation.world import World

FEATURES = [*(f"V{number}" for number in range(1, 29)), "Amount"]
# The data counts seconds over two days of September 2013, without saying which two.
START = datetime(2013, 9, 1, tzinfo=UTC)
DELAYS = World(last_day=date(2013, 9, 2), days=2, per_day=0, seed=0)
SETTINGS = """\
[transactions]
time = "Time"
time_origin = {start}
amount = "Amount"

[declines]
by = "nobody"

[labels]
maturity_days = {maturity}

[models.logistic]
role = "champion"
path = "logistic.joblib"
threshold = 0.99

[models.forest]
path = "forest.joblib"
threshold = 0.5

# The split is by row, so the models were trained on other payments of the same two days.
[review]
waived_checks = ["training_days"]

[costs]
missed_fraud_fee = 25.0
false_positive = 15.0
"""


def read(path: Path) -> pl.DataFrame:
    """The data has no ids, and some payments are identical, so the row's number is its id."""
    try:
        data = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema=False)
        data = data.select("Time", *FEATURES, "Class").cast(pl.Float64)
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} should hold Time, V1 to V28, Amount and Class: {cause}") from None
    return data.with_columns(transaction_id=pl.int_range(pl.len()).cast(pl.String))


def train(history: pl.DataFrame, folder: Path) -> None:
    logistic = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
    # Every fraud and a tenth of the rest train the forest in seconds, where all would take minutes.
    sample = history.filter((pl.col("Class") == 1) | (pl.int_range(pl.len()) % 10 == 0))
    forest = RandomForestClassifier(50, min_samples_leaf=3, random_state=42, n_jobs=-1)
    for name, model, rows in (("logistic", logistic, history), ("forest", forest, sample)):
        model.fit(rows.select(FEATURES).to_pandas(), rows["Class"].to_numpy())
        joblib.dump(model, folder / f"{name}.joblib")


def run(data_file: Path, broker: str, folder: Path) -> None:
    if folder.exists():
        raise InputError(f"{folder} exists already. Name a new folder with --dir.")
    data = read(data_file)
    past, live = train_test_split(range(data.height), test_size=0.3, stratify=data["Class"], random_state=42)
    payments = data[sorted(live)]
    kafka = scratch_topics(broker, "shadow-ulb")
    folder.mkdir(parents=True)
    train(data[past], folder)
    settings = SETTINGS.format(start=START.date(), maturity=DELAYS.maturity_days) + kafka_section(kafka)
    (folder / "shadow.toml").write_text(settings)
    frauds = payments.filter(Class=1)
    reported_at = pl.lit(START) + pl.duration(seconds="Time") + delays(DELAYS, frauds.height)
    frauds.select("transaction_id", reported_at=reported_at).write_csv(folder / "chargebacks.csv")

    period = ("--from", START.date(), "--to", DELAYS.last_day)
    mature = DELAYS.last_day + timedelta(DELAYS.maturity_days + 1)
    with commands_on(folder / "shadow.toml") as shadow:
        send(kafka, kafka.transactions_topic, payments.drop("Class"))
        shadow("consume", "--drain")
        shadow("report", *period, "--format", "json", "--output", folder / "before.json")
        shadow("labels", folder / "chargebacks.csv", "--complete-from", START.date(), "--complete-through", mature)
        shadow("run", "join-labels")
        shadow("report", *period, "--format", "json", "--output", folder / "after.json")
        shadow("report", *period, "--format", "html", "--output", folder / "report.html")
        shadow("report", *period)
    print(f"\nThe payments and labels are real; the labels' delays are simulated.\nReport: {folder / 'report.html'}")


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="creditcard.csv, or the same as Parquet")
    parser.add_argument("--kafka", default="127.0.0.1:9092", metavar="HOST:PORT", help="default: %(default)s")
    parser.add_argument("--dir", type=Path, default=Path("shadow-ulb"), help="default: %(default)s")
    args = parser.parse_args(argv)
    try:
        run(args.data, args.kafka, args.dir)
    except ShadowError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main())
