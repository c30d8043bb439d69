"""Reduces what a driver or a cloud calls a card to its short name, without knowing the card."""

import re
from typing import NamedTuple

_SEPARATORS = re.compile(r"[\s_/]+")
_VARIANT = re.compile(r"(-mig-.*)?(-shared)?$")
_VENDOR_WORDS = re.compile(r"^((nvidia|tesla|geforce|grid|amd|instinct|intel)-)+")
_FORM_FACTOR = re.compile(r"-(sxm[0-9]?|pcie|nvlink|oam|dgxs|fhhl|hbm[0-9]e?)(?=-|$)")
_EDITION = re.compile(r"-(vf|hf|ls|dc|blackwell|generation|max-q|server|workstation|edition|gpu)(?=-|$)")
_VGPU = re.compile(r"(?:-[1-7])?-([1-9][0-9]{0,2})[abcq]$")  # the first number counts MIG slices
_SIZE = re.compile(r"-([1-9][0-9]{0,2})gb?$")
_RUN_TOGETHER = re.compile(r"^([rg]tx)-?(a?[0-9]{3,4})-?(?=[a-z]|$)")
_CAPITALISED = ("ti", "ada", "quadro", "xp")


class Name(NamedTuple):
    """The parts of a card's name."""

    model: str
    size: int | None = None  # the GB that the name states
    vgpu: bool = False
    branded: bool = False  # it starts with its vendor, so it is a label's value and no word of a site's


def normalise(value: str) -> str:
    """Returns the name in lower case with hyphens, and without a shared or MIG suffix. The model is the same."""
    return _VARIANT.sub("", _SEPARATORS.sub("-", value.strip().lower()), count=1)


def without_vendor(key: str) -> str:
    """Returns a normalised name without its vendor and its form factor."""
    return _FORM_FACTOR.sub("", _VENDOR_WORDS.sub("", key))


def parse_name(key: str) -> Name:
    """Returns the model and the size in a normalised name. A size is read only if the name starts with a vendor."""
    bare = without_vendor(key)
    if not _VENDOR_WORDS.match(key):
        return Name(bare)
    bare = _EDITION.sub("", bare)
    stated = _VGPU.search(bare) or _SIZE.search(bare)
    if stated:
        return Name(bare[: stated.start()], int(stated[1]), stated.re is _VGPU, branded=True)
    return Name(bare, branded=True)


def hyphenated(model: str) -> str:
    """Returns an RTX or GTX name with its hyphens, so that rtx2080ti becomes rtx-2080-ti."""
    return _RUN_TOGETHER.sub(r"\1-\2-", model).removesuffix("-")


def as_driver_writes(model: str) -> str:
    """Returns a short name in the driver's capitals, so that rtx-2080-ti becomes RTX-2080-Ti."""
    return "-".join(word.capitalize() if word in _CAPITALISED else word.upper() for word in model.split("-"))
