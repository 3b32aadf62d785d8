import json
import os
import subprocess
import sys

import pytest

from tests.corpora import read_release_index
from tests.release.mock_hub import REPOSITORY, TOKEN, MockHub

DISABLE_SLEEP_PRELUDE = "import time; time.sleep = lambda seconds: None\n"


@pytest.fixture
def hub(tmp_path):
    """A mock Hub, with methods that run the real client in a process that reads HF_ENDPOINT."""
    with MockHub() as server:
        environment = os.environ | {
            "HF_ENDPOINT": server.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(tmp_path / "home"),
        }

        def start_process(*arguments):
            return subprocess.Popen(
                [sys.executable, *arguments],
                env=environment,
                text=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )

        def run_python(*arguments, status=0):
            output = (process := start_process(*arguments)).communicate()[0]
            assert process.returncode == status, output
            assert TOKEN not in output
            return output

        def evaluate_expression(expression):
            prelude = "import datasets, json; datasets.config.USE_PARQUET_EXPORT = False\n"
            prelude += "from parsvoice import *; from parczech4speech import *"
            return json.loads(
                run_python(
                    "-c", f"{prelude}\nR = {REPOSITORY!r}; print(); print(json.dumps({expression}))"
                ).splitlines()[-1]
            )

        def run_program(program, *arguments, status=0):
            return run_python("-c", DISABLE_SLEEP_PRELUDE + program, *arguments, status=status)

        def push_release(release, *options, status=0):
            program = f"from {read_release_index(release).corpus}.__main__ import main; main()"
            return run_program(program, "push", release, REPOSITORY, *options, status=status)

        server.environment, server.start, server.evaluate = (
            environment,
            start_process,
            evaluate_expression,
        )
        server.run_program, server.push = run_program, push_release
        yield server
        server.shutdown()
