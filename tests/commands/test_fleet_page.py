"""Teams, stranded cards, and the page that shows them."""

import json
from collections import Counter
from html.parser import HTMLParser

import pytest

from dev import fleet_picture
from tests.builders import GPU, cli, engine, node, write
from tests.cluster.helpers import namespace
from tests.commands.running import running
from tests.commands.waiting import A100, T4, unschedulable
from webhook.engine.queries.can_i import read_allowance

SLICE = "nvidia.com/mig-1g.10gb"


@pytest.fixture
def fleet(tmp_path):
    def run(objects, *flags):
        dump = write(tmp_path / "dump.json", *objects)
        return cli("fleet", "--nodes", dump, "--pods", dump, *flags).stdout

    return run


class Page(HTMLParser):
    """The tags, the text, and the classes of the boxes that stand for cards."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text, self.boxes = set(), set(), "", Counter()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.tags.add(tag)
        self.attributes.update(found)
        if tag == "i" and "title" in found:
            self.boxes[found["class"].split()[0]] += 1

    def handle_data(self, data):
        self.text += data


def test_teams_are_namespaces_or_the_values_of_a_label(fleet):
    objects = [node("a", T4, 8), namespace("dev", team="vision"), namespace("prod", team="vision"), namespace("lone")]
    objects += [
        running("x", "a", namespace=name, limits={GPU: n}) for name, n in (("dev", 1), ("prod", 2), ("lone", 4))
    ]

    def teams(*flags):
        rows = json.loads(fleet(objects, "-o", "json", *flags))["teams"]
        return [(row["namespace"], row["model"], row["unit"], row["amount"]) for row in rows]

    assert teams() == [("dev", "t4", "cards", 1), ("lone", "t4", "cards", 4), ("prod", "t4", "cards", 2)]
    assert teams("--group-by", "team") == [("lone", "t4", "cards", 4), ("vision", "t4", "cards", 3)]


@pytest.mark.parametrize(
    ("taken", "stranded", "largest"),
    [
        ({"cpu": 31}, [(8, "cpu")], 0),
        ({"memory": "116Gi"}, [(6, "memory")], 2),
        ({"cpu": 16, "memory": "64Gi"}, [], 8),
        ({"cpu": 32, GPU: 8}, [], 0),
    ],
)
def test_cards_without_cpu_or_memory_beside_them_are_stranded(fleet, taken, stranded, largest):
    found = json.loads(fleet([node("a", A100, 8), running("hog", "a", limits=taken)], "-o", "json"))
    assert found["stranded"] == [{"node": "a", "model": "a100-80gb", "cards": n, "lacks": r} for n, r in stranded]
    assert found["models"][0]["resources"][0]["largestPodNow"] == largest


def test_a_slice_has_its_own_memory_in_fleet_and_in_can_i(fleet):
    mixed = node("a", A100, 1, labels={"nvidia.com/gpu.count": 2}, has={SLICE: 7})
    rows = fleet([mixed, running("x", "a")]).splitlines()
    assert (rows[1].split()[1], rows[2].split()[:3]) == ("80GB", ["10GB", "7", SLICE])
    offers = read_allowance(engine([mixed]), "default", {}, {})["models"]
    assert {offer["resource"]: offer["memoryGB"] for offer in offers} == {GPU: 80, SLICE: 10}


def test_the_page_has_a_box_for_every_card_and_agrees_with_the_json(fleet):
    objects = list(fleet_picture.objects(60))
    found, page = json.loads(fleet(objects, "-o", "json")), Page(fleet(objects, "-o", "html"))
    offers = [offer for row in found["nodes"] for offer in row["resources"]]
    stranded = sum(each["cards"] for each in found["stranded"])
    assert page.boxes.total() == sum(row["cards"] for row in found["nodes"])
    assert (page.boxes["stranded"], page.boxes["free"]) == (stranded, sum(offer["free"] for offer in offers) - stranded)
    assert page.boxes["t0"] == max(
        sum(t["amount"] for t in found["teams"] if t["namespace"] == n) for n in fleet_picture.TEAMS
    )


def test_what_the_cluster_says_stays_text_and_the_page_loads_nothing(fleet):
    markup = '"><script src=//x onload=a>{{7*7}}'
    objects = [node(markup, T4, 2), running(markup, markup, namespace=markup), unschedulable(markup, markup)]
    page = Page(fleet(objects, "-o", "html", "--group-by", markup))
    assert page.tags.isdisjoint({"script", "link", "img", "a"})
    assert page.attributes.isdisjoint({"src", "href", "onload"})
    assert page.text.count(markup) >= 5
