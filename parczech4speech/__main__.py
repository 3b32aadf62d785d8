"""The `parczech4speech` command."""

from builders.cli.app import run_commands
from parczech4speech import commands


def main() -> None:
    """Run the command that `sys.argv` specifies."""
    description = "Speech datasets from recordings with an edited transcript."
    run_commands(
        "parczech4speech",
        description,
        [
            commands.build,
            commands.align,
            commands.demo,
            commands.verify,
            commands.report,
            commands.export,
            commands.push,
        ],
    )


if __name__ == "__main__":
    main()
