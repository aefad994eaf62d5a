"""Reads files of transactions as chunks, and sends them through the pipeline."""

import hashlib
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl
from sqlalchemy import Connection
from tqdm import tqdm

from shadow.config import Settings
from shadow.domain.figure import counted
from shadow.errors import InputError
from shadow.ingest.fields import Fields
from shadow.ingest.pipeline import Outcome, Pipeline
from shadow.ingest.set_aside import Locate
from shadow.prefetch import prefetch
from shadow.readers.chunk import Chunk
from shadow.readers.files import open_table
from shadow.scoring.source import file_hash
from shadow.store.monitoring.arrivals import record_file_batch
from shadow.store.transactions.rejects import Place

REJECTS_SHOWN = 5


@dataclass(frozen=True)
class FileBatch:
    chunks: list[Chunk]
    locate: Locate


class TransactionFile:
    """Making one checks its columns and labels, before any of it is stored. It can be read once."""

    def __init__(self, path: Path, settings: Settings, fields: Fields) -> None:
        section = settings.transactions
        self.path, self._id = path, section.id
        self._is_pipe = not (path.is_file() or path.is_dir())
        self._hashes: dict[Path | None, str] = {}
        self.table = open_table(path, section, list(fields.wanted), settings.timezone)
        self.has_ids = self.table.find(section.id) is not None
        # A file from before or after a ramp has no arms.
        self.lacks_arm = settings.ramp.field if settings.ramp and self.table.find(settings.ramp.field) is None else None
        lacking = {self.lacks_arm, None if self.has_ids else section.id}
        wanted = {name: kind for name, kind in fields.wanted.items() if name not in lacking}
        self._readers = [self.table.read(each) for each in (wanted, fields.again) if each]
        # Setting aside the rows with an unknown label could remove every fraud.
        for chunk in self.table.read({section.label: "label"}) if section.label else ():
            for row, _, cause in chunk.problems.drop_nulls("field").head(1).iter_rows():
                raise InputError(f"{chunk.place(row, path)}: {cause} Nothing was loaded.")

    def parts(self) -> Iterator[FileBatch]:
        done = Counter[Path | None]()
        for chunk, *again in zip(*self._readers, strict=True):
            if not self.has_ids:
                ids = pl.format(self._hash(chunk) + "-{}", pl.int_range(pl.len()) + done[chunk.part] + 1)
                chunk = replace(chunk, frame=chunk.frame.with_columns(ids.alias(self._id)))
            if self.lacks_arm:
                chunk = replace(chunk, frame=chunk.frame.with_columns(pl.lit(None, pl.String).alias(self.lacks_arm)))
            done[chunk.part] += chunk.frame.height
            yield FileBatch([chunk, *again], self._locator(chunk))

    def _locator(self, chunk: Chunk) -> Locate:
        path = self.path.absolute()
        name = str((chunk.part or path).absolute().relative_to(path.parent))
        to_reread = None if self._is_pipe else str(path)
        # The stamp is long enough to notice an edit, and too short to confirm a guess at a card in a small file.
        return lambda row: Place(name, None, chunk.lines[row], self._hash(chunk)[:5], to_reread)

    def _hash(self, chunk: Chunk) -> str:
        """Each part has its own, which stays the same when its folder gains other parts."""
        part = chunk.part
        if part not in self._hashes and self._is_pipe:
            # A pipe cannot be read a second time, so it is known by the first rows that need a hash.
            self._hashes[part] = hashlib.sha256(chunk.frame.write_json().encode()).hexdigest()[:12]
        elif part not in self._hashes:
            # A member of an archive is no file on disk.
            digest = file_hash(next(path for path in (part, *part.parents) if path.exists()) if part else self.path)
            if part:
                digest = hashlib.sha256(digest.encode() + bytes(part.relative_to(self.path))).hexdigest()[:12]
            self._hashes[part] = digest
        return self._hashes[part]


def ingest_files(pipeline: Pipeline, paths: Sequence[Path]) -> Iterator[tuple[Path, Outcome]]:
    """Load each file, telling standard error of bad rows and failed models. Safe to repeat."""
    for file in [TransactionFile(path, pipeline.settings, pipeline.fields) for path in paths]:
        if not file.has_ids:
            _tell(f'{file.path} has no column "{pipeline.settings.transactions.id}", so its rows are numbered.')
        if file.lacks_arm:
            _tell(f'{file.path} has no column "{file.lacks_arm}", so its payments are in no arm of the ramp.')
        outcome, failures, examples = Outcome(), Counter[tuple[str, str]](), list[str]()
        with tqdm(total=file.table.rows, desc=file.path.name, unit=" rows", unit_scale=True, disable=None) as bar:
            for batch, scored in prefetch((part, pipeline.score(part.chunks, part.locate)) for part in file.parts()):
                count_once = partial(_count_passed_over, pipeline.settings, batch.chunks[0], scored.arrival.passed_over)
                outcome += pipeline.store(scored, count_once, read_once=False)
                bar.update(scored.mapped.height + len(scored.rejects) + scored.arrival.passed_over)
                for reject in scored.rejects[: REJECTS_SHOWN - len(examples)]:
                    part = f"{reject.source}, " if reject.source != file.path.name else ""
                    examples.append(f"{part}line {reject.position}: {reject.cause}")
                for model, scores in scored.scores.items():
                    failures.update({(model, reason): count for reason, count in scores.failures.items()})
        for (model, reason), count in failures.items():
            _tell(f"{file.path}: {model} failed on {counted(count, 'row')}: {reason}")
        if outcome.set_aside:
            summary = f"{file.path}: {outcome.set_aside:,} rows were set aside. See `shadow rejects`."
            message = "\n  ".join([summary, *examples])
            if not outcome.new + outcome.repeated:
                raise InputError(f"no row could be loaded. {message}")
            _tell(message)
        yield file.path, outcome


def _count_passed_over(settings: Settings, chunk: Chunk, count: int, connection: Connection) -> None:
    if count:
        events = chunk.frame.select(settings.transactions.id, pl.col(settings.transactions.time).to_physical())
        record_file_batch(connection, hashlib.sha256(events.write_csv().encode()).hexdigest(), count)


def _tell(message: str) -> None:
    print(message, file=sys.stderr)
