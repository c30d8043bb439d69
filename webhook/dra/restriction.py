"""Writes the selector that keeps a claim to some products, and the patches that add it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping

from webhook.dra.claims import Alternative, Claim
from webhook.dra.products import GPU_DRIVERS, PRODUCT_NAME, Product
from webhook.kube.fields import Json

MARK = "// added by gpu-policy\n"


def write_selector(driver: str, accepted: Mapping[Product, bool], closed: bool) -> str:
    """Returns a CEL expression that passes the driver's accepted products, or "" if every device would pass.

    Other drivers' devices pass. A product that is not listed passes unless `closed`.
    """
    by_name: dict[str, dict[str, bool]] = defaultdict(dict)
    for product, verdict in accepted.items():
        if product.driver == driver:
            profiles = by_name[product.name]
            profiles[product.profile] = verdict and profiles.get(product.profile, True)
    # Names are listed with their profiles only where those make a difference.
    by_profiles: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, profiles in sorted(by_name.items()):
        if listed := tuple(sorted(profile for profile, verdict in profiles.items() if verdict == closed)):
            by_profiles[listed if len(listed) < len(profiles) else ()].append(name)
    attributes = f"device.attributes[{_string(driver)}]"
    tests = []
    for parts, names in sorted(by_profiles.items()):
        tests.append(f"{attributes}.?{PRODUCT_NAME}.orValue('') in {_list(names)}")
        if parts:
            tests[-1] += f" && {attributes}.?{GPU_DRIVERS[driver].profile}.orValue('') in {_list(parts)}"
    if not tests and not closed:
        return ""
    either = " || ".join(tests) or "false"
    return f"device.driver != {_string(driver)} || {either if closed else f'!({either})'}"


def write_whole_selector(driver: str) -> str:
    """Returns a CEL expression that passes the driver's whole cards, of any model. Other drivers' devices pass."""
    known = GPU_DRIVERS[driver]
    profile = f"device.attributes[{_string(driver)}].?{known.profile}.orValue('')"
    return f"device.driver != {_string(driver)} || {profile} in {_list(known.whole)}"


def _string(text: str) -> str:
    """Returns a CEL string literal. JSON's escapes are CEL's too, as long as it writes no surrogates."""
    return json.dumps(text, ensure_ascii=False)


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_string, texts))}]"


def add_selectors(alternative: Alternative, expressions: Iterable[str]) -> list[Json]:
    """Returns the JSON patch that adds selectors to an alternative of a claim, but for those that it has already."""
    added = [{"cel": {"expression": text}} for text in expressions if text not in alternative.selectors]
    pointer = "/".join(map(str, ("/spec", *alternative.path, "selectors")))
    if added and not alternative.selectors:
        return [{"op": "add", "path": pointer, "value": added}]
    return [{"op": "add", "path": f"{pointer}/-", "value": value} for value in added]


def keep_selectors(claim: Claim, stored: Claim) -> list[Json]:
    """Returns the JSON patch that puts back the selectors which we added to the stored claim.

    A claim's spec cannot change, so one that is applied again needs what it got when it was created.
    """
    before = {alternative.name: alternative.selectors for alternative in stored.alternatives}
    patch = []
    for alternative in claim.alternatives:
        ours = (text for text in before.get(alternative.name, ()) if text.startswith(MARK))
        patch += add_selectors(alternative, ours)
    return patch
