"""Real Postgres and real Kafka, each started once and only if a test asks for it."""

import gc
import os
import uuid
from pathlib import Path

import pytest
from kafka import KafkaAdminClient
from sqlalchemy import NullPool, create_engine

from harness.broker import Broker, KafkaUnavailable, kafka_jars
from shadow.store.database import migrate
from shadow.store.db.embedded import embedded_postgres


def pytest_configure():
    """A worker holds every model library's objects, and searching those for cycles is slow."""
    gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _ignore_the_developers_settings():
    """SHADOW_DATABASE__URL in someone's shell must never send a test to their database."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [each for each in os.environ if each.startswith("SHADOW_")]:
            if not name.startswith("SHADOW_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """An autocommit engine on the session's server."""
    with embedded_postgres(tmp_path_factory.mktemp("pg")) as url:
        engine = create_engine(url, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.exec_driver_sql("ALTER SYSTEM SET fsync = off")
            # No test's database lives long enough to gain by it.
            connection.exec_driver_sql("ALTER SYSTEM SET autovacuum = off")
            connection.exec_driver_sql("SELECT pg_reload_conf()")
        yield engine
        engine.dispose()


@pytest.fixture(scope="session")
def migrated_template(postgres):
    """The name of a database to copy, which is far quicker than migrating each test's."""
    with postgres.connect() as connection:
        connection.exec_driver_sql("CREATE DATABASE migrated")
    migrate(create_engine(postgres.url.set(database="migrated"), poolclass=NullPool))
    return "migrated"


@pytest.fixture
def database_url(request, postgres):
    """The URL of a new database. It is empty, but for a `project`'s, which has the tables."""
    name = f"test_{uuid.uuid4().hex}"
    template = request.getfixturevalue("migrated_template") if "project" in request.fixturenames else "template1"
    with postgres.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        yield postgres.url.set(database=name).render_as_string()
        connection.exec_driver_sql(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def broker_class():
    """`Broker`, for a test that needs one of its own. Skips where Kafka cannot be had."""
    try:
        kafka_jars()
    except KafkaUnavailable as error:
        give_up = pytest.fail if os.environ.get("SHADOW_TEST_REQUIRE_KAFKA") == "1" else pytest.skip
        give_up(f"Kafka tests cannot run: {error}")
    return Broker


@pytest.fixture(scope="session")
def kafka(request, tmp_path_factory):
    """The address of a broker that all tests share."""
    if given := os.environ.get("SHADOW_TEST_KAFKA"):
        yield given
        return
    with request.getfixturevalue("broker_class")(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker.bootstrap


@pytest.fixture
def topic(kafka):
    """`topic(partitions=3)` creates a topic and returns its name, which no other test has."""
    admin, names = KafkaAdminClient(bootstrap_servers=kafka), []

    def create(partitions=1, configs=None):
        name = f"test-{uuid.uuid4().hex}"
        shape = {"num_partitions": partitions, "replication_factor": 1, "configs": configs or {}}
        admin.create_topics({name: shape}, wait_for_metadata=True)
        names.append(name)
        return name

    yield create
    if names:
        admin.delete_topics(names, raise_errors=False)
    admin.close()


@pytest.fixture(scope="session")
def test_data():
    """The folder of public data sets, which are too large to ship."""
    if not (folder := os.environ.get("SHADOW_TEST_DATA")):
        pytest.skip("SHADOW_TEST_DATA does not name the folder of public data sets")
    return Path(folder).resolve(strict=True)
