"""The pages' examples run, and their tables leave nothing out."""

import re
from pathlib import Path

import pytest

from vfc_gpis_ros import gpis, vfc
from vfc_gpis_ros.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[1]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples_in(page):
    return re.findall(r"^```python\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_pages_python_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples, names = examples_in(page), {}
    assert examples
    for number, example in enumerate(examples, 1):
        exec(compile(example, f"{page}, example {number}", "exec"), names)


@pytest.mark.parametrize("kind", [gpis.Surface, gpis.ThinPlateGP, vfc.Field])
def test_the_api_page_names_every_method(kind):
    methods = [name for name in dir(kind) if name[0] != "_" and callable(getattr(kind, name))]
    assert [name for name in methods if f"{name}(" not in text_of("docs/python.md")] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_commands_page_has_just_the_options_that_exist(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    section = text_of("docs/commands.md").partition(f"\n## {command}\n")[2].partition("\n## ")[0]
    section = re.sub(r"`replay --\w+`", "", section)
    offered, described = (
        set(re.findall(r"--[a-z][a-z-]+", t)) for t in (capsys.readouterr().out, section)
    )
    assert described == offered - {"--help"}
