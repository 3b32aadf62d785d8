"""Synthesises real TEI sentences that contain numbers, and reports the fraction that is kept.

Usage: python -m benchmarks.spoken_numbers
Festival verbalises digits by its built-in rules; sentences with inflected numbers are added.
A second build has one incorrect number in each reference sentence.
"""

import re
from itertools import groupby

import soundfile

from benchmarks.common import SCRATCH_DIRECTORY, SHARED_DIRECTORY, run_cold_build
from builders.audio.span import SAMPLE_RATE
from builders.text.formats.tei import read_pages
from builders.text.languages.registry import find_language
from builders.text.transcript import join_tokens
from builders.text.words import has_digit
from parczech4speech import ParCzech4Speech
from scripts.festival import VOICES, synthesize_recording
from scripts.make_samples import create_component_xml

SENTENCE_COUNT = 60
# Festival reads digits in their base form, so inflected forms are explicit: reference/spoken.
INFLECTED_SENTENCES = """Hlasovali jsme o 5/pěti návrzích najednou.
Vracíme se ke 2./druhému bodu programu.
Stalo se to během 14./čtrnácté schůze sněmovny.
Počítáme se 3/třemi novými zákony.
Dostali jsme dopis od 25/dvaceti_pěti starostů.
Zákon platí od 1./prvního ledna příštího roku.
Jednání skončí ve 21./dvacátém_prvním týdnu.
Podporu máme u 200/dvou_set obcí v kraji.
Návrh získal pouze 43/třiačtyřicet hlasů.
Schůze začne po 10./desáté hodině dopoledne.
Obracím se na 4./čtvrtou komisi s dotazem.
Mluvili jsme se 30/třiceti řediteli škol.
Rozpočet klesl během 18/osmnácti měsíců o třetinu.
Výbor se sejde 26./dvacátého_šestého června v Praze.
Dluh přesáhl hranici 60/šedesáti miliard korun.""".splitlines()


def main():
    """Build with correct and with incorrect numbers, and print how many sentences are kept."""
    paths = sorted((SHARED_DIRECTORY / "data/parczech").rglob("ps*.xml"))
    corpus_sentences = (
        join_tokens(tokens)
        for path in paths
        for page in read_pages(path).values()
        for _, tokens in groupby(page, lambda token: token.sentence_id)
    )
    texts = [
        text
        for text in dict.fromkeys(corpus_sentences)
        if has_digit(text) and 25 < len(text) < 160 and text[0].isupper()
    ]
    texts = texts[:: max(1, len(texts) // SENTENCE_COUNT)][:SENTENCE_COUNT]
    directory, get_phonetic_key = (
        SCRATCH_DIRECTORY / "numbers",
        find_language("cs").compute_phonetic_key,
    )
    directory.mkdir(parents=True, exist_ok=True)
    synthesis_texts = texts + [
        re.sub(r"\S+/", "", line).replace("_", " ") for line in INFLECTED_SENTENCES
    ]
    texts += [re.sub(r"/\S+", "", line) for line in INFLECTED_SENTENCES]
    waveform, word_timestamps = synthesize_recording(
        [(VOICES[index // 5 % len(VOICES)], text) for index, text in enumerate(synthesis_texts)]
    )
    soundfile.write(directory / "numbers.flac", waveform, SAMPLE_RATE)
    expected_keys = {
        text: get_phonetic_key(" ".join("lomeno" if word == "/" else word for word, *_ in words))
        for text, words in zip(texts, word_timestamps, strict=True)
    }
    texts_with_spoken_dot = {
        text
        for text, words in zip(texts, word_timestamps, strict=True)
        if "." in [word[0] for word in words]
    }
    incorrect_texts = [
        re.sub(r"\d+", lambda match: str(int(match[0]) + 1), text, count=1) for text in texts
    ]
    for name, references in (("true", texts), ("wrong", incorrect_texts)):
        (directory / f"{name}.xml").write_text(
            create_component_xml([("A", text) for text in references], recording="numbers.flac")
        )
        run_cold_build(
            "parczech4speech",
            directory / name,
            "--tei",
            directory / f"{name}.xml",
            "--audio",
            directory,
        )
        release = ParCzech4Speech(directory / name)
        kept_rows = [
            row
            for row in release.metadata("segmented-all")
            if row["clean_cuts"] and row["match_score"] >= -6
        ]
        print(f"With {name} numbers: {len(kept_rows)} of {len(texts)} sentences kept")
        if name == "true":
            print(
                f"  {sum(row['true_text'] in texts[:SENTENCE_COUNT] for row in kept_rows)} "
                f"of the {SENTENCE_COUNT} corpus sentences"
            )
            # Festival pronounces the full stop of some ordinals, which no human speaker does.
            natural_rows = [
                row for row in kept_rows if row["true_text"] not in texts_with_spoken_dot
            ]
            verbalized_rows = [row for row in natural_rows if row["spoken_text"]]
            exact_match_count = sum(
                get_phonetic_key(row["spoken_text"]) == expected_keys.get(row["true_text"])
                for row in verbalized_rows
            )
            print(
                f"  Of {len(natural_rows)} with no pronounced full stop, {len(verbalized_rows)} have a"
                f" spoken_text, and {exact_match_count} of those match Festival's verbalisation"
            )


if __name__ == "__main__":
    main()
