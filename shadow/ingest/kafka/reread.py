"""Sends some days' messages through the pipeline again, outside the consumer group."""

import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta

from kafka.consumer.fetcher import ConsumerRecord

from shadow.config.kafka import Kafka
from shadow.errors import InputError, UnavailableError
from shadow.ingest.kafka.batches import decoders, locator, values
from shadow.ingest.kafka.clients import TIMEOUT_MS, open_admin, open_consumer
from shadow.ingest.kafka.topics import describe_topics
from shadow.ingest.pipeline import Outcome, Pipeline
from shadow.store.transactions.rows import day_bounds

# How far a producer's clock may be behind the payments' own times.
CLOCK_SKEW = timedelta(1)
SILENCE_SECONDS = 60


def reread_days(pipeline: Pipeline, first: date, last: date) -> Outcome:
    """Store the messages whose own time is in these days. Safe to repeat."""
    settings, outcome = pipeline.settings, Outcome()
    since, until = day_bounds(first, last, settings.timezone).values()
    readers = decoders(settings, pipeline.fields)
    for records in _records_since(settings.kafka, since - CLOCK_SKEW):
        chunks = [decoder.decode(values(records)) for decoder in readers]
        if rows := chunks[0].frame[settings.transactions.time].is_between(since, until, "left").arg_true().to_list():
            scored = pipeline.score([chunk.take(rows) for chunk in chunks], locator([records[row] for row in rows]))
            outcome += pipeline.store(scored, read_once=False)
    if outcome == Outcome():
        raise InputError(
            f"Kafka has no payment from {first} to {last}. If the messages have expired, load the days from files."
        )
    return outcome


def _records_since(settings: Kafka, since: datetime) -> Iterator[list[ConsumerRecord]]:
    """Read up to where the topics end now, as a payment can be sent at any time after it was made."""
    with open_admin(settings) as admin:
        topics = describe_topics(admin, [name for name in settings.topics if name != settings.labels_topic])
    partitions = [each for topic in topics.values() for each in topic.partitions]
    with open_consumer(settings, in_group=False) as consumer:
        ends = consumer.end_offsets(partitions, timeout_ms=TIMEOUT_MS)
        millis = max(int(since.timestamp() * 1000), 0)
        for partition, start in consumer.offsets_for_times(dict.fromkeys(partitions, millis), TIMEOUT_MS).items():
            if start is None:
                continue
            consumer.assign([partition])
            consumer.seek(partition, start.offset)
            heard_at = time.monotonic()
            while consumer.position(partition, timeout_ms=TIMEOUT_MS) < ends[partition]:
                if records := consumer.poll(500, settings.batch_size).get(partition):
                    yield records
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > SILENCE_SECONDS:
                    raise UnavailableError(f"Kafka has stopped sending {partition.topic}. Run this again.")
