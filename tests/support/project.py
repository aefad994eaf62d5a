"""A user's folder, with settings and a database of its own, and the commands run in it."""

import csv
import json
import signal
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from sqlalchemy import make_url

from harness import START, on
from shadow.cli.main import main
from shadow.config import load_settings

CARD_KEY = "the key of the tests' cards"
DEFAULTS = {
    "transactions": {"amount": "amount", "card": "card_id", "segments": ["country"]},
    "declines": {"by": "nobody"},
    "labels": {"label": "label", "maturity_days": 30},
    "models.prod": {"role": "champion", "field": "prod", "threshold": 0.5},
    "models.v2": {"field": "v2", "threshold": 0.5},
}


def payment(id, day=0, prod=0.1, v2=0.1, **more):
    time = datetime.combine(START, datetime.min.time(), UTC) + timedelta(day, hours=12)
    row = {"transaction_id": str(id), "timestamp": time.isoformat(), "amount": 10.0, "card_id": f"card-{id}"}
    return row | {"country": "DE", "prod": prod, "v2": v2} | more


def label(id, day, value="fraud"):
    return {"transaction_id": str(id), "reported_at": on(day), "label": value}


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {as_toml(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def produce(kafka, topic, messages, partitions=1, **options):
    producer = KafkaProducer(bootstrap_servers=kafka, **options)
    for number, message in enumerate(messages):
        value = json.dumps(message).encode() if isinstance(message, dict) else message
        producer.send(topic, value, key=b"k", partition=number % partitions)
    producer.close()


def committed(kafka, name, partitions=1):
    """The offsets of the group that is named after its topic."""
    with KafkaConsumer(bootstrap_servers=kafka, group_id=name, enable_auto_commit=False) as consumer:
        return [consumer.committed(TopicPartition(name, partition)) for partition in range(partitions)]


@dataclass
class Result:
    code: int
    out: str
    err: str


class Project:
    def __init__(self, folder, database_url, capsys):
        self.folder, self.url, self._capsys = folder, database_url, capsys
        self.config = folder / "shadow.toml"
        self.sections = {"": {}, "database": {"url": database_url, "card_key": CARD_KEY}} | {
            k: dict(v) for k, v in DEFAULTS.items()
        }
        self.processes = []
        self.configure({})

    @property
    def settings(self):
        return load_settings(self.config)

    def configure(self, changes):
        """Change keys by section. None removes a key or a section."""
        for name, keys in changes.items():
            merged = (self.sections.get(name) or {}) | (keys or {})
            self.sections[name] = keys if keys is None else {k: v for k, v in merged.items() if v is not None}
        lines = []
        for name, keys in self.sections.items():
            if keys is not None:
                lines += [f"[{name}]" if name else "", *(f"{k} = {as_toml(v)}" for k, v in keys.items())]
        self.config.write_text("\n".join(lines), encoding="utf-8")

    def run(self, *arguments, code=0):
        self._capsys.readouterr()
        result = Result(main(["-c", str(self.config), *map(str, arguments)]), *self._capsys.readouterr())
        assert result.code == code, result.out + result.err
        return result

    def spawn(self, *arguments):
        with (self.folder / "spawned.log").open("a") as log:
            command = [sys.executable, "-m", "shadow", "-c", self.config, *map(str, arguments)]
            self.processes.append(subprocess.Popen(command, stderr=log))
        return self.processes[-1]

    def write(self, name, rows):
        path = self.folder / name
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]) if rows else list(label(0, 0)))
            writer.writeheader()
            writer.writerows(rows)
        return path

    def ingest(self, rows, code=0):
        return self.run("ingest", self.write("payments.csv", rows), code=code)

    def labels(self, rows, through=None, since=None, code=0):
        dates = {"--complete-through": through, "--complete-from": since}
        options = [word for name, day in dates.items() if day is not None for word in (name, on(day))]
        return self.run("labels", self.write("labels.csv", rows), *options, code=code)

    def report(self, first=None, last=None, *more):
        window = [] if first is None else ["--from", on(first), "--to", on(first if last is None else last)]
        return json.loads(self.run("report", *window, *more, "--format", "json").out)

    def sql(self, query, *parameters):
        with psycopg.connect(self.url.replace("+psycopg", "")) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def count(self, relation):
        return self.sql(f"SELECT count(*) FROM shadow.{relation}")[0][0]


@pytest.fixture
def unmigrated(tmp_path, database_url, capsys):
    project = Project(tmp_path, database_url, capsys)
    yield project
    for process in project.processes:
        process.terminate()
        # A test that fails may leave it stopped, when it would never end.
        process.send_signal(signal.SIGCONT)
        process.wait()


@pytest.fixture
def project(unmigrated):
    unmigrated.run("migrate")
    return unmigrated


@pytest.fixture(scope="session")
def _built():
    return {}


@pytest.fixture
def built_once(project, postgres, _built):
    """`built_once(fill)` gives the project as `fill(project)` leaves it, digested. Later tests get a copy of that."""
    database = make_url(project.url).database

    def get(fill):
        with postgres.connect() as connection:
            if fill in _built:
                template, sections = _built[fill]
                connection.exec_driver_sql(f"DROP DATABASE {database}")
                connection.exec_driver_sql(f"CREATE DATABASE {database} TEMPLATE {template} STRATEGY FILE_COPY")
                project.configure(sections)
            else:
                fill(project)
                project.run("run", "digest-days")
                connection.exec_driver_sql(f"CREATE DATABASE {database}_kept TEMPLATE {database} STRATEGY FILE_COPY")
                _built[fill] = f"{database}_kept", {k: v for k, v in project.sections.items() if k != "database"}
        return project

    return get
