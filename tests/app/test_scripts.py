"""There is no bundler, so nothing else notices a script's broken import before a browser does."""

import re
from pathlib import Path

from rollreel.app import links, templating

SCRIPTS = (links.FOLDER / "js").resolve()
TEMPLATES = Path(templating.__file__).parent / "templates"
IMPORT = re.compile(r'\bimport[ (](?:\{([^}]*)\} from |\w+ from )?"([^"]+)"')


def list_imports(script):
    for names, target in IMPORT.findall(script.read_text("utf-8")):
        yield (script.parent / target).resolve(), re.findall(r"(?:^|,)\s*(\w+)", names)


def list_entries():
    for template in TEMPLATES.rglob("*.html"):
        text = template.read_text("utf-8")
        yield from re.findall(r"asset\('js/([\w/-]+\.js)'\)", text)
        for names, values in re.findall(r"{% set ([\w, ]+) = (.*?) %}", text):
            if "script" in (names := names.split(", ")):
                yield "pages/{}.js".format(values.split(", ")[names.index("script")].strip('"'))


def test_every_script_is_found_and_some_page_loads_it():
    waiting, loaded = [SCRIPTS / name for name in list_entries()], set()
    while waiting:
        if (script := waiting.pop()) not in loaded:
            loaded.add(script)
            waiting += [target for target, _ in list_imports(script) if SCRIPTS in target.parents]
    assert loaded == set(SCRIPTS.rglob("*.js"))


def test_every_imported_name_is_exported():
    for script in SCRIPTS.rglob("*.js"):
        for target, names in list_imports(script):
            text = target.read_text("utf-8")
            for name in names:
                exported = rf"export (\{{[^}}]*\b|(async )?(function|class|const) ){name}\b"
                assert re.search(exported, text), (script.name, name)
