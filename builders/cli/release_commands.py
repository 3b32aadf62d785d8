"""The commands that are the same for both corpora."""

from dataclasses import dataclass
from pathlib import Path

from builders.cli import options
from builders.release.schema import Corpus


@dataclass(frozen=True)
class ReleaseCommands:
    """The commands that operate on a release of `corpus`."""

    corpus: Corpus

    def verify(self, release: options.ReleasePath) -> str:
        """Verify a release: checksums, schema, audio durations, ids and splits."""
        from builders.release.tools.verify import verify_release

        return verify_release(Path(release), self.corpus)

    def push(
        self,
        release: options.ReleasePath,
        repo_id: options.RepositoryId,
        *,
        public: options.IsPublic = False,
        license: options.Licence = None,
        tag: options.Tag = None,
        allow_removal: options.AllowRemoval = False,
        include_unverified: options.IncludeUnverified = False,
        dry_run: options.DryRun = False,
    ) -> str:
        """Upload a release to the Hugging Face Hub. Only changed files are uploaded."""
        from builders.release.tools.hub import HubPush

        return HubPush(
            Path(release),
            self.corpus,
            repo_id,
            public,
            license,
            tag,
            allow_removal,
            include_unverified,
        ).run(dry_run)

    def report(
        self,
        release: options.ReleasePath,
        *,
        out: options.ReportFile = None,
        clips: options.ReportClipCount = 300,
        speakers: options.ReportSpeakers = None,
    ) -> Path:
        """Write an offline HTML report for listening to a release and choosing thresholds."""
        from builders.release.tools.report.page import write_report

        speaker_names = [speakers] if isinstance(speakers, str) else list(map(str, speakers or ()))
        return write_report(
            Path(release), self.corpus, options.to_optional_path(out), clips, speaker_names
        )
