"""The prompts, which are the text files of `kgagent_prompts`."""

from functools import cache
from importlib.resources import files
from string import Template


def render(name: str, /, **values: object) -> str:
    """Fill in the `$fields` of a prompt. A `$` in a value stays as it is."""
    return _template(name).substitute(values)


@cache
def _template(name: str) -> Template:
    return Template(files("kgagent_prompts").joinpath(f"{name}.txt").read_text("utf-8").strip())
