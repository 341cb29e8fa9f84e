"""One scan's files in an output folder: whether they are finished, and how they are replaced."""

import glob
import os
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from angiolift.cohort import first_release
from angiolift.cohort.jobs import Job, place_of
from angiolift.cohort.outcomes import Conflict, Outcome
from angiolift.cohort.records import (
    ABSENT,
    RECORDS_FOLDER,
    Record,
    Row,
    fingerprint,
    mask_files,
    record_path,
)
from angiolift.errors import InputError

Files = Callable[[Job], Sequence[Path]]
_OVERWRITE = "move it, or pass --overwrite"


@dataclass(frozen=True)
class Product:
    """What a run makes.

    Attributes:
        recipe: What decides the outputs beside the inputs (the model's digest, options), as JSON values.
        outputs: The files, inside the output folder, that a job may write.
        tables: The names of the files that describe the whole folder.
        given: The files that a job reads beside its scan, such as a label.
        spared: A job's outputs from other runs that this one leaves alone, though it does not write them.
        checksum: The fingerprint of an output.
        advice: What to tell the user who has edited this output, if there is more to do than to move it.
        earlier_models: Digests of weights that the model replaces. What they finished is not made again.
    """

    recipe: dict[str, Any]
    outputs: Files
    tables: Sequence[str] = ()
    given: Files = lambda job: ()
    spared: Files = lambda job: ()
    checksum: Callable[[Path], str] = lambda path: fingerprint([path])
    advice: Callable[[Path], str] = lambda path: ""
    earlier_models: Collection[str] = ()

    @property
    def command(self) -> str:
        return Record("", self.recipe).command

    def outdates(self, record: Record) -> bool:
        """Whether the record's model is one that this run's has replaced."""
        return record.recipe.get("model") in set(self.earlier_models) - {self.recipe.get("model")}

    def fingerprint_of(self, output: Path) -> str:
        return self.checksum(output) if output.exists() else ABSENT


class ConflictError(InputError):
    """The results under a job's name are not of the scan that it now reads."""

    def __init__(self, message: str, conflict: Conflict) -> None:
        super().__init__(message)
        self.conflict = conflict


class Results:
    """What a job is to make, beside the record of what is there. Building it takes the inputs' checksum."""

    def __init__(self, folder: Path, job: Job, product: Product) -> None:
        self.folder, self.job, self.product = folder, job, product
        self.earlier = Record.load(record_path(folder, job.name))
        self.outputs = [self._key(path) for path in product.outputs(job)]
        self._given = product.given(job)
        made = self.earlier.outputs if self.earlier else {}
        by_place = {(folder / key).resolve(): key for key in made} if self._given else {}
        given_keys = {path: by_place.get(path.resolve(), "") for path in self._given}
        self._handed_back = {path: key for path, key in given_keys.items() if made.get(key)}
        others = {*self.outputs, *given_keys.values(), *map(self._key, product.spared(job))}
        self._leftovers = [key for key in made if key not in others]
        self.wanted = self._describe_inputs()

    @cached_property
    def continues_earlier(self) -> bool:
        """Whether the earlier results are of the same inputs and recipe."""
        earlier = self.earlier
        return earlier is not None and earlier.recipe == self.wanted.recipe and self._has_same_inputs(earlier)

    def check_inputs_unchanged(self) -> None:
        """Call after reading, so that the checksum is of what was read."""
        if self._describe_inputs() != self.wanted:
            raise ConflictError(f"{self.job.source.path}: changed while it was read; run again", "changed")

    def finished(self) -> Outcome | None:
        """None if there is work to do; raises if that work would replace something."""
        earlier = self.earlier or Record("", {})
        found = {
            key: self.product.fingerprint_of(self.folder / key) for key in self.outputs + self._leftovers
        }
        present = [key for key in found if found[key] != ABSENT]
        if not present:
            return None
        now = {key: found[key] for key in self.outputs} | self.wanted.handed_back
        is_whole = earlier.row is not None and all(earlier.expected(key) == now[key] for key in now)
        for key in present:
            if earlier.outputs.get(key, ABSENT) == ABSENT:
                raise InputError(f"{self.folder / key} exists; {_OVERWRITE}")
            # A correction that was handed back is in order, until its scan would be segmented again.
            if (earlier.expected(key) if is_whole else earlier.outputs[key]) not in (None, found[key]):
                advice = self.product.advice(self.folder / key) or "move it away to have it made again"
                raise InputError(f"{self.folder / key} was edited after it was made, and is kept; {advice}")
        is_outdated = self.product.outdates(earlier) and (is_whole or earlier.row is None)
        self._refuse_other_origin(earlier, self.folder / present[0], any_model=is_outdated)
        if not is_whole:
            return None
        return Outcome(
            self.job.name, self.wanted.source, "skipped", earlier.row or {}, is_outdated=is_outdated
        )

    def replace_with(self, write: Callable[[], Row]) -> Row:
        """Run `write`, which replaces the outputs, and leave nothing of an earlier input or recipe."""
        earlier, path = self.earlier or Record("", {}), record_path(self.folder, self.job.name)
        stale = [] if self.continues_earlier else self._leftovers
        self._remove_partial_files(earlier)
        for key in self.outputs + stale:
            self._keep_if_edited(key, earlier)
        for key in stale:
            (self.folder / key).unlink(missing_ok=True)
        kept = {key: made for key, made in earlier.outputs.items() if key not in self.outputs + stale}
        # Claim first: a kill between an output and its record must not leave a stranger's file.
        record = replace(self.wanted, outputs=dict.fromkeys(self.outputs) | kept)
        record.save(path)
        record.row = write()
        record.outputs |= {key: self.product.fingerprint_of(self.folder / key) for key in self.outputs}
        record.save(path)
        return record.row

    def _describe_inputs(self) -> Record:
        source = self.job.source
        given = [file for path in self._given if path not in self._handed_back for file in mask_files(path)]
        recipe = self.product.recipe
        if self.earlier and self._handed_back:  # A mask that comes back continues the run that made it.
            recipe = self.earlier.recipe | {"series": recipe.get("series")}
        return Record(
            inputs="+".join(fingerprint(files) for files in (source.files, given) if files),
            recipe=recipe,
            source=str(source.path),
            place=place_of(source),
            handed_back={key: fingerprint([path]) for path, key in self._handed_back.items()},
        )

    def _refuse_other_origin(self, earlier: Record, output: Path, *, any_model: bool) -> None:
        wanted = self.wanted
        if earlier.recipe | ({"model": wanted.recipe["model"]} if any_model else {}) != wanted.recipe:
            raise InputError(f"{output} was made with another model or other options; {_OVERWRITE}")
        if self._has_same_inputs(earlier):
            return
        if earlier.place != wanted.place and os.path.lexists(earlier.place):
            advice = "rename this one, or give a folder that holds both"
            raise ConflictError(f"{output} is of another scan, {earlier.source}; {advice}", "namesake")
        raise ConflictError(f"{output} was made before its input changed; {_OVERWRITE}", "changed")

    def _has_same_inputs(self, earlier: Record) -> bool:
        if earlier.inputs == self.wanted.inputs:
            return True
        inputs = [self.job.source.path, *(path for path in self._given if path not in self._handed_back)]
        return not earlier.place and earlier.inputs == first_release.its_fingerprint(inputs, self.folder)

    def _keep_if_edited(self, key: str, earlier: Record) -> None:
        if key not in earlier.outputs or not (earlier.outputs[key] or earlier.row):
            return
        if (found := self.product.fingerprint_of(self.folder / key)) not in (earlier.outputs[key], ABSENT):
            set_aside(self.folder, key, found)

    def _remove_partial_files(self, earlier: Record) -> None:
        """What `atomic_path` could not clear away, because its process was killed."""
        for output in (self.folder / key for key, made in earlier.outputs.items() if made is None):
            for leftover in output.parent.glob(f".partial-????????-{glob.escape(output.name[-64:])}"):
                leftover.unlink()

    def _key(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()


def set_aside(folder: Path, key: str, version: str) -> None:
    """Keep a file that a user edited, and that --overwrite is about to replace."""
    kept = folder / f"{RECORDS_FOLDER}-edited" / version[-8:] / key
    kept.parent.mkdir(parents=True, exist_ok=True)
    (folder / key).replace(kept)
    print(f"{folder / key} had been edited; that version is now {kept}", file=sys.stderr)
