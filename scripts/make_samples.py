"""Generates the bundled demo samples. The sitting, its speakers and the stories are fictional.

Usage: python -m scripts.make_samples
"""

import re
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape

import soundfile

from scripts.festival import synthesize_recording

REPOSITORY_ROOT = Path(__file__).parent.parent
DEMO_SAMPLE_RATE = 22_050
VOICES = {"Chair": "czech_dita", "Minister": "czech_ph", "Rapporteur": "czech_machac"}
# (speaker, spoken form, reference). A reference of "" equals the spoken form, and None means that
# the sentence is missing from the transcript or from the audio.
SITTING = [
    ("Rapporteur", "Tím jsme vyčerpali dopolední program a můžeme jít na oběd.", None),
    ("Chair", "Vážené paní poslankyně, vážení páni poslanci, zahajuji odpolední jednání.", ""),
    (
        "Chair",
        "Na pořadu šestnácté schůze zbývá ještě dvacet tři bodů.",
        "Na pořadu 16. schůze zbývá ještě 23 bodů.",
    ),
    ("Chair", "Nejprve projednáme návrh zákona o veřejných knihovnách.", ""),
    (
        "Chair",
        "Tak, prosím pana ministra, aby návrh uvedl.",
        "Prosím pana ministra, aby návrh uvedl.",
    ),
    ("Minister", "Děkuji za slovo, paní předsedající.", ""),
    (
        "Minister",
        "Paragraf dvanáct platí beze změny od roku tisíc devět set devadesát osm.",
        "§ 12 platí beze změny od roku 1998.",
    ),
    (
        "Minister",
        "Malé obce dnes prostě nemají peníze na nové knihy ani na opravy budov.",
        "Malé obce dnes nemají peníze na nové knihy ani na opravy budov.",
    ),
    (
        "Minister",
        "Navrhujeme proto zvýšit příspěvek o pět procent.",
        "Navrhujeme proto zvýšit příspěvek o 5 %.",
    ),
    (
        "Minister",
        "Každá knihovna by dostala nejméně třicet tisíc korun ročně.",
        "Každá knihovna by dostala nejméně 30 000 Kč ročně.",
    ),
    (
        "Minister",
        "Zavádíme také takzvané pojízdné knihovny pro horské oblasti.",
        "Zavádíme také tzv. pojízdné knihovny pro horské oblasti.",
    ),
    ("Minister", "Věřím, že tento návrh získá vaši podporu.", ""),
    ("Chair", "Děkuji panu ministrovi a prosím zpravodaje výboru.", ""),
    (
        "Rapporteur",
        "Výbor se návrhem zabýval pátého ledna a doporučuje jej schválit.",
        "Výbor se návrhem zabýval 5. ledna a doporučuje jej schválit.",
    ),
    (
        "Rapporteur",
        "Dostali jsme celkem sedm pozměňovacích návrhů.",
        "Dostali jsme celkem 8 pozměňovacích návrhů.",
    ),
    ("Rapporteur", None, "Písemné stanovisko je přílohou tohoto záznamu."),
    (
        "Rapporteur",
        "Podle mého názoru je to docela dobrý zákon, který obcím opravdu pomůže.",
        "Podle mého názoru je to velmi kvalitní zákon, který obcím opravdu pomůže.",
    ),
    (
        "Rapporteur",
        "Lhůtu pro projednání navrhuji zkrátit na jedenadvacet dní.",
        "Lhůtu pro projednání navrhuji zkrátit na 21 dní.",
    ),
    ("Rapporteur", "To je z mé strany všechno, děkuji za pozornost.", ""),
    ("Chair", "Do rozpravy se nikdo nehlásí, budeme tedy hlasovat.", ""),
    (
        "Chair",
        "Přítomno je sto třicet dva poslanců a návrh byl přijat.",
        "Přítomno je 132 poslanců a návrh byl přijat.",
    ),
    ("Chair", "Přerušuji jednání do čtrnácti hodin.", "Přerušuji jednání do 14 hodin."),
    ("Minister", "Po přestávce se budeme věnovat státnímu rozpočtu.", None),
]
COMPONENT_ID, RECORDING_PATH = "ps2021-001-01-000-000", "audio/psp/2024/01/09/2024010913581412.mp3"
NOISY_CHAPTER = "The garden/2.mp3"  # passes the thresholds of `asr` but not of `tts`
BOOKS = {
    "The lighthouse/1.mp3": (
        "czech_dita",
        "Na konci ostrova stál starý maják. Každý večer v něm strážce rozsvítil velkou lampu. "
        "Lodě podle ní našly cestu do přístavu. Jednou v zimě přišla silná bouře. "
        "Vítr rozbil okno a světlo zhaslo. Strážce vzal lucernu a vystoupal až nahoru.",
    ),
    "The lighthouse/2.mp3": (
        "czech_dita",
        "Celou noc držel lucernu nad hlavou. Ráno se do přístavu vrátilo všech dvanáct lodí. "
        "Rybáři mu přinesli čerstvý chléb. Od té doby měl v zásobě náhradní sklo.",
    ),
    "The garden/1.mp3": (
        "czech_machac",
        "Dědeček měl za domem malou zahradu. Na jaře tam zasadil tři mladé jabloně. "
        "Zaléval je vodou ze staré studny. Sousedé mu říkali, že se úrody nedočká. "
        "On se jen usmíval a pracoval dál. Dnes pod těmi stromy sedí jeho vnoučata.",
    ),
    NOISY_CHAPTER: (
        "czech_machac",
        "Na podzim přijel soused s traktorem. Pomohl nám odvézt celou úrodu.",
    ),
}


def write_mp3(path, lines, noise_std=3e-4):
    """Synthesise the (voice, text) `lines` to the MP3 `path`, with noise of `noise_std`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path,
        synthesize_recording(lines, DEMO_SAMPLE_RATE, noise_std=noise_std)[0],
        DEMO_SAMPLE_RATE,
        bitrate_mode="CONSTANT",
        compression_level=0.75,
    )


def create_sentence_xml(sentence_id, text):
    """Return `text` as a tokenised TEI sentence with the id `sentence_id`."""
    tokens = []
    for token_index, match in enumerate(re.finditer(r"\w+|\S", text), 1):
        tag = "w" if match[0].isalnum() or match[0] in "§%" else "pc"
        join = ' join="right"' if text[match.end() : match.end() + 1].strip() else ""
        tokens.append(
            f'<{tag} xml:id="{sentence_id}.w{token_index}"{join}>{escape(match[0])}</{tag}>'
        )
    return f'<s xml:id="{sentence_id}">{"".join(tokens)}</s>'


def create_component_xml(
    lines, component_id=COMPONENT_ID, recording=RECORDING_PATH, date="2024-01-09"
):
    """Return a TEI component of the (speaker, sentence) `lines` that references `recording`."""
    utterance_lines = []
    for utterance_index, (speaker, group) in enumerate(groupby(lines, lambda line: line[0]), 1):
        sentences = (
            create_sentence_xml(f"{component_id}.u{utterance_index}.p1.s{sentence_index}", text)
            for sentence_index, (_, text) in enumerate(group, 1)
        )
        utterance_lines += [
            f'<u who="#{speaker}" xml:id="{component_id}.u{utterance_index}"><seg>',
            *sentences,
            "</seg></u>",
        ]
    body = "\n".join(utterance_lines)
    return f"""<?xml version="1.0" encoding="utf-8"?>
<TEI xmlns="http://www.tei-c.org/ns/1.0" xml:id="{component_id}">
<teiHeader><fileDesc><sourceDesc><recordingStmt><recording type="audio">
<media xml:id="{component_id}.audio1" url="{recording}"/>
</recording></recordingStmt></sourceDesc></fileDesc>
<profileDesc><settingDesc><setting><date when="{date}" ana="#parla.sitting"/></setting>
</settingDesc></profileDesc></teiHeader>
<text><body><div><pb corresp="#{component_id}.audio1"/>
{body}
</div></body></text></TEI>
"""


def write_book_texts(directory):
    """Write the text of each book of `BOOKS` to `directory`, and a catalog that lists them."""
    catalog_lines = ["title,audio_path,text"]
    for title, names in groupby(BOOKS, lambda name: name.partition("/")[0]):
        text = "\n\n".join(BOOKS[name][1] for name in names)
        (directory / f"{title}.txt").write_text(text + "\n", "utf-8")
        catalog_lines.append(f"{title},{title},{title}.txt")
    (directory / "catalog.csv").write_text("\n".join(catalog_lines) + "\n", "utf-8")


def main():
    """Write the demo samples of both corpora."""
    sitting_directory = REPOSITORY_ROOT / "parczech4speech" / "sample"
    write_mp3(
        sitting_directory / RECORDING_PATH,
        [(VOICES[speaker], spoken_form) for speaker, spoken_form, _ in SITTING if spoken_form],
    )
    reference_lines = [
        (speaker, reference or spoken_form)
        for speaker, spoken_form, reference in SITTING
        if reference is not None
    ]
    (sitting_directory / f"{COMPONENT_ID}.ana.xml").write_text(
        create_component_xml(reference_lines), "utf-8"
    )
    write_book_texts(REPOSITORY_ROOT / "parsvoice" / "sample")
    for name, (voice, story) in BOOKS.items():
        write_mp3(
            REPOSITORY_ROOT / "parsvoice" / "sample" / name,
            [(voice, sentence) for sentence in re.split(r"(?<=\.) ", story)],
            0.01 if name == NOISY_CHAPTER else 3e-4,
        )


if __name__ == "__main__":
    main()
