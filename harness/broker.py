"""A real Apache Kafka on loopback, one node that is both broker and controller.

`python -m harness.broker` runs one in the foreground. Only the standard library is needed.
"""

import argparse
import base64
import hashlib
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[1] / ".cache"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
LIGHT_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
ONE_SMALL_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 4 * 2**20,
    "log.retention.ms": -1,
    "num.network.threads": 2,
    "num.io.threads": 2,
    # After a kill, the node may register again only once its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
}


class KafkaUnavailable(Exception):
    """Java, Maven or the jars cannot be had on this machine."""


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def kafka_jars():
    """Return the folder of Kafka's jars, which Maven fetches once for each version of the pom."""
    _require_java()
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if jars.exists():
        return jars
    if not shutil.which("mvn"):
        raise KafkaUnavailable("Maven (mvn) is not installed")
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        draft = Path(scratch, "jars")
        # Maven's own timeouts are up to half an hour, for a network that drops packets.
        timeouts = ["-Daether.connector.connectTimeout=5000", "-Daether.connector.requestTimeout=15000"]
        command = ["mvn", "-B", "-q", "-f", POM, *timeouts, COPY_JARS, f"-DoutputDirectory={draft}"]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True, timeout=240)
        except subprocess.TimeoutExpired:
            raise KafkaUnavailable("Maven did not fetch Kafka's jars in four minutes") from None
        except subprocess.CalledProcessError as error:
            cause = (error.stdout + error.stderr).strip().partition("\n")[0][:300]
            raise KafkaUnavailable(f"Maven could not fetch Kafka's jars: {cause}") from None
        with suppress(OSError):  # another run got there first
            draft.rename(jars)
    return jars


def _require_java():
    said = shutil.which("java") and subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', said or "")
    if not version or int(version[1]) < 17:
        raise KafkaUnavailable("Java 17 or later is not installed")


class Broker:
    """Keeps its data in `folder`, so a restart finds the same topics at the same address.

    `listeners` adds a port for each of its names, with the protocol that it gives, found afterwards in `addresses`.
    `users` are SCRAM credentials, as Kafka's storage tool takes them.
    `properties` are laid over the server's, and `jvm` replaces the options that keep it light.
    """

    def __init__(self, folder, *, port=None, listeners=None, users=(), properties=None, jvm=LIGHT_JVM):
        self.folder = Path(folder).absolute()
        self.protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"} | (listeners or {})
        self.ports = dict(zip(self.protocols, free_ports(len(self.protocols)), strict=True))
        self.ports["PLAINTEXT"] = port or self.ports["PLAINTEXT"]
        self.addresses = {name: f"127.0.0.1:{number}" for name, number in self.ports.items()}
        self.bootstrap = self.addresses["PLAINTEXT"]
        self.properties = dict(properties or {})
        self.users, self.jvm = users, jvm
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(kill=True)

    def start(self):
        """Return once the broker takes requests."""
        java = ["java", *self.jvm, "-cp", f"{kafka_jars()}/*"]
        settings, log = self._write_settings(), self.folder / "broker.log"
        with log.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            if not (self.folder / "data" / "meta.properties").exists():
                cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                format_storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", settings]
                subprocess.run([*java, *format_storage, *(f"--add-scram={each}" for each in self.users)], **streams)
            self.process = subprocess.Popen([*java, "kafka.Kafka", settings], **streams)
        try:
            self._await_start(log)
        except BaseException:
            self.stop(kill=True)
            raise
        return self

    def stop(self, *, kill=False):
        """Shut down in good order or, with `kill`, as a crash would."""
        if self.process:
            self.process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
            self.process.wait()

    def restart(self, *, kill=False):
        self.stop(kill=kill)
        return self.start()

    def _write_settings(self):
        place = {
            "log.dirs": self.folder / "data",
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in self.protocols.items()),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / "server.properties"
        path.write_text("".join(f"{k}={v}\n" for k, v in (ONE_SMALL_NODE | place | self.properties).items()))
        return path

    def _await_start(self, log):
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in (said := log.read_text(errors="replace")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                causes = [line for line in said.splitlines() if re.search("ERROR|Exception", line)]
                raise RuntimeError("\n".join([f"Kafka did not start on {self.bootstrap}:", *causes[-4:]]))
            time.sleep(0.1)


def main():
    parser = argparse.ArgumentParser(description="Run a throwaway Apache Kafka until interrupted.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="shadow-kafka-") as folder,
            Broker(folder, port=port, properties={"auto.create.topics.enable": "true"}) as broker,
        ):
            print(f"Kafka is listening on {broker.bootstrap}. Ctrl-C stops it and deletes its data.", flush=True)
            sys.exit(broker.process.wait())
    except (KafkaUnavailable, RuntimeError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
