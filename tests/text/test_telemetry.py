import os
import subprocess
import sys

WATCH = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(watch)
import kgagent.verify.text.deberta
"""


def test_onnx_runtime_is_told_not_to_report_before_it_loads():
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", WATCH], env=environment).strip() == b"1"
