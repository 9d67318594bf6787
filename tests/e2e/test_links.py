"""The links between the README, the changelog and the pages of the manual."""

import re

from support import REPOSITORY
from support.markdown import PAGES, prose_of


def links_in(page):
    return [link for link in re.findall(r"\]\((\S+?)\)", prose_of(page)) if "://" not in link]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_each_link_leads_to_a_file_and_a_heading():
    for page in [*PAGES, REPOSITORY / "CHANGELOG.md"]:
        for link in links_in(page):
            name, _, anchor = link.partition("#")
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {link}"


def test_the_readme_links_to_every_page():
    readme, *manual = PAGES
    assert set(manual) <= {REPOSITORY / link for link in links_in(readme)}
