"""Deciding which of the ground truth's images a results file means by each file name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..data.folders import split_role
from ..data.records import Sample, Split, class_name
from ..errors import UserError


def _parts(name: str) -> tuple[str, ...]:
    return tuple(re.split(r"[\\/]", class_name(name)))


def _role(folders: Iterable[str]) -> str | None:
    return next(filter(None, map(split_role, folders)), None)


def _shared_ending(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    pairs = enumerate(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(first), len(second)))


def match_names(
    names: Iterable[str], truth: Split, copies: Mapping[str, int] | None = None
) -> dict[str, Sample | None]:
    """Each name's image, by the longest shared ending of their paths; None for another split's.

    ``copies`` counts the images of each base name in the whole data set, if that is known.
    """
    source, copies = Path(truth.source), copies or {}
    own_role = truth.role or _role([source.stem, source.absolute().parent.name])
    by_last_part = defaultdict(list)
    for sample in truth.samples:
        by_last_part[_parts(sample.file_name)[-1]].append(sample)

    matches: dict[str, Sample | None] = dict.fromkeys(names)
    claims = defaultdict(list)
    for name in matches:
        parts = _parts(name)
        endings = [(_shared_ending(parts, _parts(s.file_name)), s) for s in by_last_part[parts[-1]]]
        length = max((length for length, _ in endings), default=1)
        best = [sample for shared, sample in endings if shared == length]
        role = _role(reversed(parts[:-length]))
        expected = (_role(reversed(_parts(best[0].file_name)[:-1])) if best else None) or own_role
        if (role and expected and role != expected) or (not best and parts[-1] in copies):
            continue
        if len(best) != 1:
            raise UserError(f"{name} is not the name of one image in {truth.source}.")
        claims[id(best[0])].append(((length, role is not None), name, best[0]))
    for rivals in claims.values():
        rivals.sort(key=lambda claim: claim[0], reverse=True)
        strength, name, sample = rivals[0]
        if len(rivals) > 1 and rivals[1][0] == strength:
            raise UserError(
                f"Either {name} or {rivals[1][1]} could be {sample.file_name} of {truth.source}. "
                "Predict on that split's folder alone."
            )
        matches[name] = sample
    if matches and not claims:
        raise UserError(
            f"The results, such as {name}'s, are for another split than {truth.source}. With a "
            "data set's folder, --split chooses one."
        )
    foreign = {_parts(name)[:-1] for name, sample in matches.items() if sample is None}
    for name in filter(matches.get, matches):
        if _parts(name)[:-1] in foreign and copies.get(_parts(name)[-1], 0) > 1:
            raise UserError(
                f"{name} lies among another split's images, so it may not be that of "
                f"{truth.source}. Predict on that split's folder, or on the whole data set."
            )
    return matches
