"""On macOS, two OpenMP runtimes crash a process in which either starts threads."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kgagent_retrieval.isolation import Isolated, IsolatedError

ROOT = Path(__file__).parents[1]

WORK = """
import json, sys
sys.modules["sentencepiece"] = None  # No dependency of ours, but transformers loads it where it finds it.
import numpy as np
from threadpoolctl import threadpool_info
from kgagent.llm import open_llm
from kgagent.settings import Settings
from kgagent.verify import trees
from kgagent_retrieval import Library

assert open_llm(Settings(llm="local:HuggingFaceTB/SmolLM2-135M-Instruct")).generate("Hello.", max_tokens=2)
with Library(encoder=Settings().encoder) as library:
    assert library.similarities("doctor", ["rain", "physician"]).argmax() == 1
rows = np.arange(200)
assert len(trees.fit(rows[:, None].astype(np.float32), rows > 99, rows % 2)[0]["values"])
print(json.dumps([one["filepath"] for one in threadpool_info() if one["user_api"] == "openmp"]))
"""

PROBE = """
import faiss
from threadpoolctl import threadpool_info

def threads(fail):
    print("Libraries print.")
    if fail:
        raise ValueError("No good.\\nMore.")
    return {"counts": [one["num_threads"] for one in threadpool_info() if one["user_api"] == "openmp"]}
"""


def test_only_isolated_scripts_import_the_libraries_that_clash_with_torch():
    clashing = re.compile(r"^\s*(?:from|import) (?:faiss|lightgbm|sklearn|sentence_transformers)\b", re.M)
    sources = [*ROOT.glob("kgagent/**/*.py"), *ROOT.glob("retrieval/**/*.py")]
    importers = {path.name for path in sources if clashing.search(path.read_text("utf-8"))}
    assert importers == {"boosting.py", "dense.py"}


def test_a_process_that_has_used_them_all_holds_only_torchs_runtime():
    done = subprocess.run([sys.executable, "-c", WORK], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [Path(file).parts[-3] for file in json.loads(done.stdout)] == ["torch"], done.stdout


def test_an_isolated_function_has_one_thread_and_outlives_a_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    (tmp_path / "probe.py").write_text(PROBE)
    with Isolated(tmp_path / "probe.py", "threads") as threads:
        with pytest.raises(IsolatedError, match=r"^ValueError: No good\.$"):
            threads(fail=True)
        assert set(threads(fail=False)["counts"]) == {1}
