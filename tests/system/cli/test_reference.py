"""`spectrad stages` and `spectrad schema`, and the manual that has to agree with them."""

import functools
import json
import re

import jsonschema
import pytest
import yaml
from comparison import settings_of
from harness import ROOT, product, spectrad, stream
from model import all_stages
from random_graphs import draw_graph


@functools.cache
def listed():
    """The names of each stage's options. Those that are live end in a star."""
    blocks = [block.splitlines() for block in spectrad("stages").stdout.split("\n\n")[:-1]]
    options = re.compile(r"  (\w+): .*?(; live)?")
    return {
        name: [m[1] + "*" * bool(m[2]) for m in map(options.fullmatch, lines) if m]
        for name, _, *lines in blocks
    }


@functools.cache
def validator():
    schema = json.loads(spectrad("schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_manuals_table_has_every_stage_and_option_and_says_which_are_live():
    table = (
        (ROOT / "docs/reference/stages.md")
        .read_text()
        .split("| stage | options |")[1]
        .split("\n\n")[0]
    )
    documented = {}
    for row in table.splitlines()[2:]:
        names, options = row.split("|")[1:3]
        marked = [
            name + "*" * bool(live) for name, live in re.findall(r"`(\w+)`( \(live\))?", options)
        ]
        documented |= dict.fromkeys(re.findall(r"`(\w+)`", names), marked)
    assert documented == listed()


def test_every_stage_has_a_reference_that_the_random_graphs_draw_from():
    assert sorted(all_stages()) == sorted(listed())


def test_one_stage_can_be_asked_for():
    text = spectrad("stages", "Polyphase").stdout
    assert text.startswith("polyphase\n")
    assert "taps: a whole number from 1 to 1024; default 16" in text
    assert 'did you mean "window"?' in spectrad("stages", "windw", status=2).stderr


def test_the_schema_takes_the_examples_and_random_graphs(tmp_path):
    for path in (ROOT / "config/examples").rglob("*.yaml"):
        validator().validate(yaml.safe_load(path.read_text()))
    for seed in range(8):
        validator().validate({"streams": {"s": settings_of(draw_graph(seed, tmp_path))}})


@pytest.mark.parametrize(
    "settings",
    [
        stream(product(["ftt"])),
        stream(product(["average"])),
        stream(product([{"window": "han"}])),
        stream(product([{"polyphase": {"taps": 0}}])),
        stream(product([{"zoom": {"frequency": 1}}])),
        stream(product(["fft"], outputs=[{"listen": 0, "rotate": "1h"}])),
        stream(product(["fft"]), sample_rte=1),
    ],
)
def test_the_schema_refuses_what_the_daemon_does(settings, tmp_path):
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": settings}}))
    spectrad("check", tmp_path / "c.yaml", status=2)
    assert not validator().is_valid({"streams": {"s": settings}})
