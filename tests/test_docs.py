"""The manual against the code."""

import re
import runpy
from dataclasses import fields

from segment.core.stages import METHOD_STAGES, STAGES
from segment.pipeline.plugins import list_methods, list_plugin_files
from segment.pipeline.system_files import list_system_files
from tests.helpers import ROOT


def test_options_page_is_generated_from_the_help_texts():
    generator = runpy.run_path(str(ROOT / "tools/write_options_page.py"))
    assert generator["PAGE_PATH"].read_text("utf-8") == generator["format_page"]()


def test_every_built_in_option_has_a_help_text():
    config_types = [each for stage in METHOD_STAGES for each in list_methods(stage.name).values()]
    options = [
        option for each in config_types if not list_plugin_files(each) for option in fields(each)
    ]
    assert len(options) > 100
    assert [option.name for option in options if not option.metadata.get("help")] == []


def test_systems_page_lists_every_system():
    page = (ROOT / "docs/systems.md").read_text("utf-8")
    assert [name for name in list_system_files() if f"`{name}`" not in page] == []


def test_links_and_anchors_exist():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (link or page.name)
            assert target.exists(), f"{page.name}: {link}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ]
                assert anchor in anchors, f"{page.name}: {link}#{anchor}"


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [
        path.name for path in (ROOT / "docs").glob("*.md") if f"(docs/{path.name})" not in readme
    ] == []


def test_every_recipe_shows_all_stages_in_order():
    scripts = sorted(ROOT.glob("egs/*/run.sh"))
    assert len(scripts) > 1
    for script in scripts:
        blocks = re.findall(
            r"# Stage (\d):.*?Reads .*?[Ww]rites .*?steps/\w+\.sh", script.read_text(), re.DOTALL
        )
        assert blocks == [str(stage.number) for stage in STAGES], script
