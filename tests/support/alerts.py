"""Traffic with a known number of flags, and mail and web servers on loopback that keep what they get."""

import email
import email.policy
import json
import socketserver
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import polars as pl

from tests.support.project import START

PER_DAY = 600
COUNTRIES = ("DE", "FR", "<!channel> @here")


def traffic(days, start=START, seed=0):
    """Of each day's payments, 5% are frauds that both models flag and 5% are good ones that only prod flags."""
    days = np.array(list(days))
    day, number = np.repeat(days, PER_DAY), np.tile(np.arange(PER_DAY), len(days))
    draw = np.random.default_rng(seed).random(len(day))
    seconds = day * 86400 + number * (86400 // PER_DAY)
    return pl.DataFrame(
        {
            "transaction_id": (day * PER_DAY + number).astype(str),
            "timestamp": int(datetime.combine(start, time(), UTC).timestamp()) + seconds,
            "country": np.array(COUNTRIES)[number % 3],
            "prod": np.where(draw < 0.1, 0.9, 0.1),
            "v2": np.where(draw < 0.05, 0.9, 0.1),
            "fraud": draw < 0.05,
            "day": day,
            "draw": draw,
        }
    ).with_columns(amount=10.0, card_id="transaction_id")


def planted(rows, where, **values):
    return rows.with_columns(pl.when(where).then(value).otherwise(name).alias(name) for name, value in values.items())


def creep(rows, first, last=999):
    inside = pl.col("day").is_between(first, last) & (pl.col("country") == COUNTRIES[2]) & (pl.col("draw") > 0.8)
    return planted(rows, inside, prod=0.9)


def load(project, rows):
    # With 5% of fraud, the card schemes' alerts would join every other.
    project.configure({"schemes.visa": {"limits": []}, "schemes.mastercard": {"limits": []}})
    rows.drop("fraud", "day", "draw").write_csv(project.folder / "payments.csv")
    project.run("ingest", project.folder / "payments.csv")


def chargebacks(rows, through):
    """Each fraud is reported after up to three days."""
    frauds = rows.filter("fraud").select("transaction_id", on=pl.col("day") + pl.int_range(pl.len()) % 4)
    return [
        {"transaction_id": id, "reported_at": f"{START + timedelta(day)}T23:59:59", "label": "fraud"}
        for id, day in frauds.filter(pl.col("on") <= through).iter_rows()
    ]


def listed(project, *more, rule=None):
    found = json.loads(project.run("alerts", *more, "--format", "json").out)
    return [each for each in found if rule in (None, each["rule"])]


class Web(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.got.append({"path": self.path, **body})
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.got.append(email.message_from_bytes(data, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def serving(handler):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        server.got, server.status, server.address = [], 200, f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
