import re
from dataclasses import fields

import pytest
from docs.examples import EXTRAS, PAGES, ROOT

from headwater import Project
from headwater.cli import app
from headwater.config.operations import Channel, Objective, ServeSettings
from headwater.config.settings import JobSettings, LineageSettings, Settings, SourceSettings, TableSettings
from headwater.metrics.catalogue import BY_NAME
from headwater.model.rules import Rule
from headwater.model.tuning import Monitor

COMMANDS = app.commands


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


@pytest.mark.parametrize("command", COMMANDS.values(), ids=lambda command: command.name)
def test_each_command_is_documented_and_has_a_twin(command):
    options = [option for each in command.params for option in each.opts if option.startswith("--")]
    assert [word for word in (f"`{command.name}", *options) if word not in page("commands")] == []
    assert callable(getattr(Project, command.name.replace("-", "_")))


def test_each_key_and_metric_is_documented():
    keys = [
        each.name
        for section in (
            Settings,
            SourceSettings,
            TableSettings,
            Monitor,
            LineageSettings,
            JobSettings,
            ServeSettings,
            Channel,
            Objective,
        )
        for each in fields(section)
    ]
    assert [key for key in keys if f"`{key}`" not in page("configuration")] == []
    assert [each.name for each in fields(Rule) if f"{each.name}:" not in page("rules")] == []
    assert [name for name in BY_NAME if f"`{name}`" not in page("metrics")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    def leads_somewhere(file, heading):
        target = path.parent / file if file else path
        return target.exists() and (not heading or heading in anchors(target))

    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text("utf-8"))
    assert [link for link in links if not leads_somewhere(*link)] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_commands_and_extras_that_are_named_exist(path):
    assert unknown_words(path.read_text("utf-8")) == []


def test_a_wrong_command_option_or_extra_is_noticed():
    text = '`headwater scna`, `headwater scan --fast --full`, `pip install ".[web,wbe]"`'
    assert unknown_words(text) == ["scna", "--fast", "wbe"]


def unknown_words(text):
    unknown = []
    for name, rest in re.findall(
        r"(?:^|[`(]|^\$ )(?:headwater|python3 run.py(?! test)) ([a-z-]+)([^`)#&\n]*)", text, re.M
    ):
        if name not in COMMANDS:
            unknown += [name] * (name not in ("--help", "--version"))
            continue
        known = [option for each in COMMANDS[name].params for option in each.opts]
        unknown += [each for each in re.findall(r"--[a-z-]+", rest.partition(" -- ")[0]) if each not in known]
    named = [extra for listed in re.findall(r'pip install "[\w.]+\[(.*?)\]', text) for extra in listed.split(",")]
    return unknown + [extra for extra in named if extra not in EXTRAS]


def test_each_extra_is_documented():
    assert [extra for extra in EXTRAS if f"`{extra}`" not in page("install")] == ["test", "test-engines", "lint"]
