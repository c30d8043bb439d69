import re
from pathlib import Path

from webhook.gpus.catalogue import Catalogue, built_in
from webhook.gpus.sharing import REQUEST_ANNOTATIONS, SCHEMES

PAGE = (Path(__file__).parents[2] / "docs/reference/cards.md").read_text(encoding="utf-8")
CATALOGUE = Catalogue()


def test_the_page_names_every_model_label_and_resource():
    resources = [entry.get("name") for entry in built_in()["resources"]] + [
        r.name for s in SCHEMES for r in s.resources
    ]
    names = (*CATALOGUE.names, *CATALOGUE.labels, *filter(None, resources), *REQUEST_ANNOTATIONS)
    assert [name for name in names if f"`{name}`" not in PAGE] == []


def test_the_page_gives_each_model_its_size():
    rows = re.findall(r"^\| (\d+) \| (.*) \|$", PAGE, re.MULTILINE)
    given = {name: int(size) for size, names in rows for name in re.findall(r"`(.*?)`", names)}
    assert given == {model.name: model.memory for model in CATALOGUE.models.values() if model.memory}
