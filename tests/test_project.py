"""Generated docs, the Hub client's timeout, and installation from a wheel or a Git URL."""

import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from shutil import copytree, ignore_patterns, rmtree

import pytest
from huggingface_hub import get_session

from scripts import write_column_docs
from tests.corpora import read_config_rows
from tests.release.mock_hub import MockHub

REPOSITORY_ROOT = Path(__file__).parent.parent


def test_the_column_docs_are_current():
    assert write_column_docs.PAGE_PATH.read_text("utf-8") == write_column_docs.render_page()


def test_the_hub_client_accepts_the_long_timeout_that_mirrors_require():
    with MockHub() as hub:
        response = get_session().get(f"{hub.url}/api/validate-yaml", timeout=1_500_000_000)
        hub.shutdown()
    assert response.status_code == 200


def run_command(*command, **options):
    """Run `command` with the subprocess `options`, assert exit status 0 and return the process."""
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process


@pytest.fixture
def source(tmp_path):
    ignore_filter = ignore_patterns(".[!g]*", ".git", "out", "build", "__pycache__", "*.egg-info")
    return copytree(REPOSITORY_ROOT, tmp_path / "source", ignore=ignore_filter)


def install_package(target, environment_directory):
    """Install `target` in a new virtual environment, and return the installed package files.

    `environment_directory` reuses only the dependencies of the current environment.
    """
    venv.create(environment_directory)
    options = "--python", environment_directory / "bin/python", "install", "--no-deps"
    run_command(sys.executable, "-m", "pip", *options, "--no-compile", target)
    (site_packages,) = environment_directory.glob("lib/*/site-packages")
    installed_files = list_package_files(site_packages)
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return installed_files


def list_package_files(directory):
    """Return the package files under `directory`, as paths relative to site-packages."""
    top_level_names = ("builders", "cards", "parczech4speech", "parsvoice")
    paths = (
        path for name in top_level_names for path in (directory / name).rglob("*") if path.is_file()
    )
    return {
        re.sub("^cards", "builders/cards", path.relative_to(directory).as_posix()) for path in paths
    }


@pytest.mark.real_models
def test_both_demos_run_without_warnings_from_an_installed_wheel(source, tmp_path):
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source)
    assert install_package(next(tmp_path.glob("*.whl")), tmp_path / "env") == list_package_files(
        source
    )
    rmtree(source)
    for command, config in (("parczech4speech", "segmented"), ("parsvoice", "tts")):
        process = run_command(
            tmp_path / "env/bin" / command, "demo", "--out", command + "-demo", cwd=tmp_path
        )
        assert read_config_rows(tmp_path / f"{command}-demo", config)
        assert not re.search(r"Warning|\[transformers\]|nanobind", process.stderr)


@pytest.mark.slow
def test_a_git_url_installs_the_same_files(source, tmp_path, require_dependency):
    require_dependency(program="git")
    author_options = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for git_arguments in (["init"], ["add", "."], [*author_options, "commit", "-m", "All"]):
        run_command("git", *git_arguments, cwd=source)
    assert install_package(f"git+{source.as_uri()}", tmp_path / "env") == list_package_files(source)
