"""Runs the examples in docstrings and in the manual."""

import doctest
import importlib
import re
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import zoo
from wf_keras import layers

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("name", layers.__all__)
def test_layer_docstrings(name):
    names = {"np": np, "keras": keras, **vars(layers)}
    layer = getattr(layers, name)
    for test in doctest.DocTestFinder().find(
        layer, module=sys.modules[layer.__module__], globs=names
    ):
        assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize(
    "page",
    [page.relative_to(ROOT).as_posix() for page in PAGES if "```python" in page.read_text("utf-8")],
)
def test_python_blocks_run_in_order(page, tmp_path, monkeypatch, imagenet_weights, dinov2_weights):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    for block in blocks:
        exec(compile(block, page, "exec"), names)


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        prose = re.sub("```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_api_page_has_every_public_name():
    sections = re.findall(
        r"## `(.+)`\n([^#]*(?:#[^#]+)*)", (ROOT / "docs/api.md").read_text("utf-8")
    )
    assert len(sections) == 6
    for module, text in sections:
        assert set(re.findall(r"`(\w+)`", text)) == set(importlib.import_module(module).__all__)


def test_every_preset_has_a_card():
    cards = (ROOT / "docs/model_cards.md").read_text("utf-8")
    headings = " ".join(re.findall("^## .*", cards, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", headings)) == sorted(zoo.list_presets())
