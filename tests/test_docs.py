"""The manual names all that the product has, and nothing that it lacks."""

import itertools
import re

import pytest
import typer.main

import rollreel
from rollreel.app import create_app
from rollreel.cli import app
from tests.conftest import ROOT
from tests.support.manual import PAGES, blocks_of, inlines_of, read, tokens_of

REFERENCE = ROOT / "docs/reference.md"
PACKAGE = ROOT / "src/rollreel"
SETTING = r"(?:ROLLREEL|AWS|IMAGEIO|FORWARDED)_[A-Z0-9_]+"
# A worker tells its own children this one.
PRIVATE_SETTINGS = {"ROLLREEL_PROCESS_INDEX"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def flags_by_command(command, name):
    opts = [opt for each in command.params for opt in each.opts + each.secondary_opts]
    found = {name: {opt for opt in opts if opt.startswith("-")}}
    for word, inner in getattr(command, "commands", {}).items():
        found |= flags_by_command(inner, f"{name} {word}")
    return found


COMMANDS = flags_by_command(typer.main.get_command(app), "rollreel")


def flags_in(text):
    return set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)", text))


def usages_in(page):
    """Each command that the page writes out, with the flags that it gives to it."""
    code = [each.content for each in inlines_of(page, "code_inline")]
    code += [block.text for block in blocks_of(page) if block.language == "sh"]
    for line in re.findall(r"\brollreel [^#\n]*", "\n".join(code)):
        command = "rollreel"
        for word in itertools.takewhile(lambda word: word.isalpha(), line.split()[1:]):
            if any(name.startswith(f"{command} ") for name in COMMANDS):
                command += f" {word}"
        yield command, flags_in(line)


def test_the_reference_has_every_command_and_flag():
    documented = {}
    for command, flags in usages_in(REFERENCE):
        documented.setdefault(command, set()).update(flags)
    # A command with many flags has a section for them.
    for command, text in re.findall(
        r"^### (rollreel \w+)\n(.*?)(?=^##)", read(REFERENCE), re.M | re.S
    ):
        documented[command] |= flags_in(text)
    for command, flags in COMMANDS.items():
        assert any(f"{name} ".startswith(f"{command} ") for name in documented), command
        assert not flags - documented.get(command, set()), command


@each_page
def test_a_page_uses_only_commands_and_flags_that_exist(page):
    for command, flags in usages_in(page):
        assert command in COMMANDS
        assert flags <= COMMANDS[command], command


def read_source(*folders, pattern="*.py"):
    return "".join(read(file) for name in folders for file in (ROOT / name).rglob(pattern))


def test_the_reference_has_every_setting_and_no_page_invents_one():
    source = read_source("src", "app", "worker")
    settings = set(re.findall(f'"({SETTING})"', source)) - PRIVATE_SETTINGS
    assert "ROLLREEL_HOME" in settings
    assert not settings - set(re.findall(SETTING, read(REFERENCE)))
    assert set(re.findall(r"ROLLREEL_\w+", "".join(map(read, PAGES)))) <= settings


def test_every_public_name_is_in_the_manual():
    words = set(re.findall(r"\w+", "".join(map(read, PAGES))))
    assert not set(rollreel.__all__) - words


def test_every_route_is_on_the_api_page(library):
    text = read(ROOT / "docs/api.md")
    for path in create_app(library).openapi()["paths"]:
        assert (
            re.sub(r"{(\w+)}", lambda name: name[1].upper(), path.removesuffix("{format}")) in text
        )


def targets_of(page):
    links = [each.attrs["href"] for each in inlines_of(page, "link_open")]
    links += [each.attrs["src"] for each in inlines_of(page, "image")]
    for link in links:
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors_of(page):
    """As GitHub makes them."""
    return {
        re.sub(r"[^\w -]", "", token.content.lower()).replace(" ", "-")
        for before, token in itertools.pairwise(tokens_of(page))
        if before.type == "heading_open"
    }


@each_page
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in targets_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), target


def paths_in(page):
    """Spans of code that name a source file, or anything in one of the repository's folders."""
    for span in inlines_of(page, "code_inline"):
        if re.fullmatch(r"\w[\w./*-]*", span.content):
            folder, slash, _ = span.content.partition("/")
            is_ours = slash and any((base / folder).is_dir() for base in (ROOT, PACKAGE))
            if is_ours or span.content.endswith((".py", ".js", ".css", ".html")):
                yield span.content
    for block in blocks_of(page):
        if block.language == "text":
            yield from re.findall(r"[\w/]+\.py\b", block.text)


@each_page
def test_a_pages_paths_exist_in_the_repository_or_the_package(page):
    assert not [
        path for path in paths_in(page) if not any(ROOT.glob(path)) and not any(PACKAGE.glob(path))
    ]


def test_the_names_on_the_architecture_page_are_in_the_code():
    source = read_source("src", "app", "worker") + read_source("static/js", pattern="*.js")
    spans = [each.content for each in inlines_of(ROOT / "docs/architecture.md", "code_inline")]
    names = {span for span in spans if span.isidentifier()}
    assert not names - set(re.findall(r"\w+", source))


def test_the_readme_leads_to_every_page():
    readme, *others = (page.resolve() for page in PAGES)
    assert not set(others) - {target for target, _ in targets_of(readme)}


@each_page
def test_a_block_names_its_language_so_that_none_is_left_out_by_accident(page):
    known = {"sh", "python", "yaml", "json", "csv", "markdown", "nginx", "text"}
    for block in blocks_of(page):
        assert block.language in known, f"line {block.line}"
        assert block.language != "yaml" or block.file, f"line {block.line}"
