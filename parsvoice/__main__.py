"""The `parsvoice` command."""

from builders.cli.app import run_commands
from parsvoice import commands, tts_commands


def main() -> None:
    """Run the subcommand that `sys.argv` specifies."""
    description = "Speech datasets from audiobooks, with or without their text."
    run_commands(
        "parsvoice",
        description,
        [
            commands.build,
            commands.demo,
            commands.verify,
            commands.report,
            commands.export,
            commands.push,
            commands.train,
            tts_commands.finetune,
            tts_commands.synthesize,
            tts_commands.evaluate,
            tts_commands.listening_test,
        ],
    )


if __name__ == "__main__":
    main()
