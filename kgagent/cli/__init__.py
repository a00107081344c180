"""The command line. Exit 0: ran. 1: ran, but some rows or a stage failed. 2: could not run."""

import gc
import os
import sys

import typer

from kgagent.cli import changing, checking, console, curating, demo, documents, history, rules, serving
from kgagent.cores import collect_seldom
from kgagent.errors import KgagentError

app = typer.Typer(
    help="Check the facts of a knowledge graph, with probabilities and evidence. Try `kgagent demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (demo, checking, changing, history, curating, serving):
    app.add_typer(commands.app)
app.add_typer(documents.app, name="docs")
app.add_typer(rules.app, name="rules")


def main() -> None:
    collect_seldom()
    # OpenBLAS's idle threads would spin for a tenth of a second, beside the one that is starting up.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    console.listen()
    try:
        app(prog_name="kgagent")
    except BrokenPipeError:  # `kgagent verify … | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        from kgagent_retrieval import RetrievalError

        if isinstance(error, OSError):
            console.note(f"error: {error.filename or 'A file'}: {error.strerror or error}.")
        elif isinstance(error, KgagentError | RetrievalError):
            console.note(f"error: {error}")
        else:
            raise
        sys.exit(2)
    finally:
        gc.freeze()  # Else the interpreter spends a tenth of a second on collecting garbage as it exits.
