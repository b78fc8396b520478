import re

import pytest
from conftest import ROOT
from helpers import make_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_vehicle_file_and_the_config_file_are_accepted(tmp_path):
    (tmp_path / "vehicle.toml").write_text(block("vehicles.md", "toml"))
    (tmp_path / "config.toml").write_text(block("learners.md", "toml"))
    config = type(make_config()).resolve(
        "hover", None, tmp_path / "vehicle.toml", None, {}, tmp_path / "config.toml"
    )
    assert (config.vehicle.name, config.learner.critic.widths) == ("my quad", (128, 128))
