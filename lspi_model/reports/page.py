"""Write sections as one HTML page, which fetches nothing and has no script."""

from collections.abc import Sequence
from importlib.resources import files

from lspi_prep.errors import optional
from lspi_prep.files import PathLike, replacing
from lspi_prep.reporting import log

from .blocks import Section

jinja2 = optional("jinja2", "plot")


def write_page(path: PathLike, title: str, method: str, sections: Sequence[Section]) -> None:
    """Write the page at `path`: its `title`, the findings of all `sections`, the paragraph `method`, and then each."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    findings = [finding for section in sections for finding in section.findings]
    page = template.render(title=title, findings=findings, method=method, sections=sections)
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")
    log.info("Wrote %s", path)
