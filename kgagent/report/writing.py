"""Filling the templates. Each escapes every value for its own format."""

import base64
import hashlib
import html
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from kgagent.errors import InputError
from kgagent.formats.files import replacing
from kgagent.report.contents import OUTCOMES, Contents, Section, percent, plural
from kgagent.report.records import Context, Names, no_context, record
from kgagent.verdicts import Verdict

MOST_CLAIMS = {".html": 20_000, ".md": 500}
MOST_ROWS = 2000

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|#&~$]|^[-+=]|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )")


def check_report_path(path: str | os.PathLike[str]) -> None:
    """Refuse a path before the work, not after it."""
    if Path(path).suffix.lower() not in MOST_CLAIMS:
        raise InputError(f"{path}: a report is a .html or .md file. Change the extension.")
    if not Path(path).parent.is_dir():
        raise InputError(f"{path}: there is no folder {Path(path).parent}. Make it, or choose another.")


def write_report(
    path: str | os.PathLike[str],
    verdicts: Iterable[Verdict],
    *,
    about: Mapping[str, str],
    names: Names = str,
    context: Context = no_context,
    sections: Sequence[Section] = (),
    title: str = "Fact check",
) -> None:
    """Write one self-contained `.html` or `.md` file, whole or not at all.

    Args:
        verdicts: Read once. Memory does not grow beyond the `MOST_CLAIMS` that are listed.
        about: What made them: the graph's version, models, settings.
        names: The name of an entity or relation, by its id.
        context: The text of the document that a quote is from.
    """
    check_report_path(path)
    suffix = Path(path).suffix.lower()
    names = cache(names)
    contents = Contents(verdicts, names, MOST_CLAIMS[suffix])
    records = [
        record(verdict, names=names, context=context) | {"row": row} for row, verdict in contents.listed
    ]
    values = {"title": title, "about": about, "sections": sections, "contents": contents, "records": records}
    if suffix == ".html":
        script = asset("verdict.js") + asset("report.js")
        values |= {
            "style": Markup(asset("verdict.css") + asset("report.css")),
            "script": Markup(script),
            "script_hash": Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
            "data": Markup(_embedded(records)),
        }
    text = _template(suffix).render(values)
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def verdict_html(verdict: Verdict, *, names: Names = str, context: Context = no_context) -> str:
    """Return a card for a notebook. Where scripts do not run, it shows the verdict and its explanation."""
    shown = record(verdict, names=names, context=context)
    chance = "" if verdict.probability is None else f" {percent(verdict.probability)}"
    plain = f"{chance}: {' | '.join(shown['triple'])}. {verdict.explanation}"
    return (
        f'<div class="kg kg-card" data-verdict="{html.escape(json.dumps(shown))}">'
        f"<b>{html.escape(verdict.verdict)}</b>{html.escape(plain)}</div>"
        f"<style>{asset('verdict.css')}</style><script>{asset('verdict.js')}kgagent.drawCards();</script>"
    )


@cache
def asset(name: str) -> str:
    """Return a file of this package. `verdict.js` and `verdict.css` draw one verdict on any page."""
    return files("kgagent.report").joinpath("assets", name).read_text("utf-8")


def _embedded(data: object) -> str:
    """With no `<` in it, JSON can neither end its script element nor open a comment."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _markdown(value: object) -> str:
    return value if isinstance(value, Markup) else _MARKDOWN.sub(r"\\\g<0>", " ".join(str(value).split()))


def _template(suffix: str) -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=suffix == ".html",
        finalize=_markdown if suffix == ".md" else None,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "plural": plural,
        "number": "{:,}".format,
        "cell": lambda value: "" if value is None else value,
        "target": lambda link: Markup(quote(link, safe="%/:?#=&,~+;@", errors="replace")),
    }
    return environment.from_string(asset(f"report{suffix}"), {"outcomes": OUTCOMES, "most_rows": MOST_ROWS})
