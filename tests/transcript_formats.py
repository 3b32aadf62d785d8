"""Writes one text in every supported transcript format, for the tests and benchmarks."""

import textwrap
import zipfile
from html import escape
from pathlib import Path

import docx
import matplotlib
from fpdf import FPDF

FONT_PATH = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
RUNNING_HEADER = "Collected Talks"


def _format_timestamp(seconds, decimal_separator):
    return f"00:{seconds // 60:02}:{seconds % 60:02}{decimal_separator}000"


def _wrap_lines(paragraphs, width=42):
    return [
        line
        for paragraph in paragraphs
        for line in textwrap.wrap(paragraph, width, break_on_hyphens=False)
    ]


def _wrap_with_hyphenation(paragraphs, width=60):
    """Wrap `paragraphs` at `width` characters, and hyphenate long words at line ends."""
    lines = []
    for paragraph in paragraphs:
        line = ""
        for word in paragraph.split():
            if len(line) + len(word) > width:
                should_hyphenate = word.isalpha() and word.islower() and len(word) > 7
                lines.append(f"{line}{word[:4]}-" if should_hyphenate else line.strip())
                line, word = "", word[4:] if should_hyphenate else word
            line += word + " "
        lines.append(line.strip())
    return lines


def _paginate_paragraphs(paragraphs):
    lines = _wrap_with_hyphenation(paragraphs)
    lines_per_page = max(2, len(lines) // 3)
    return [
        [RUNNING_HEADER, *lines[start : start + lines_per_page], str(11 + start // lines_per_page)]
        for start in range(0, len(lines), lines_per_page)
    ]


def _format_html(paragraphs):
    body = "".join(
        f"<p>{escape(paragraph).replace(' ', ' <i>', 1)}</i>"
        f"<sup><a href='#n'>{footnote_number}</a></sup></p>\n"
        for footnote_number, paragraph in enumerate(paragraphs, 1)
    )
    head = "<head><title/><style>p { color: red }</style></head>"
    return f'<?xml version="1.0"?><html>{head}<body><nav>Home</nav><h1>{RUNNING_HEADER}</h1>{body}</body></html>'


def _write_epub(path, paragraphs):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "META-INF/container.xml", '<container><rootfile full-path="o/book.opf"/></container>'
        )
        items = '<item id="b" href="a.xhtml"/><item id="a" href="z%20z.xhtml"/>'
        archive.writestr(
            "o/book.opf", f'<package>{items}<itemref idref="a"/><itemref idref="b"/></package>'
        )
        archive.writestr("o/z z.xhtml", _format_html(paragraphs[:1]))
        archive.writestr("o/a.xhtml", _format_html(paragraphs[1:]))


def _write_docx(path, paragraphs):
    document = docx.Document()
    document.add_heading(RUNNING_HEADER)
    for text in paragraphs:
        paragraph = document.add_paragraph(text[:7])
        paragraph.add_run(text[7:]).bold = True
        paragraph.add_run("4").font.superscript = True
    document.save(path)


def _write_pdf(path, paragraphs):
    document = FPDF()
    document.add_font("text", fname=FONT_PATH)
    document.set_font("text", size=8)
    for page in _paginate_paragraphs(paragraphs):
        document.add_page()
        for line_index, line in enumerate(page):
            document.text(10, 10 + 4 * line_index, line)
    document.output(path)


def _format_cues(lines, decimal_separator, template="{}"):
    return "".join(
        f"{index + 1}\n{_format_timestamp(index, decimal_separator)} --> "
        f"{_format_timestamp(index + 1, decimal_separator)}\n"
        f"{template.format(line)}\n\n"
        for index, line in enumerate(lines)
    )


def _format_rolling_captions(lines):
    cue_texts = [
        text
        for previous_line, line in zip([" ", *lines], lines, strict=False)
        for text in (f"{previous_line}\n<c>{line}</c>", f"{line}\n ")
    ]
    return "WEBVTT\nKind: captions\n\n" + _format_cues(cue_texts, ".")


def _format_ass(lines):
    fields = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
    events = (
        f"Dialogue: 0,0:{index // 60:02}:{index % 60:02}.00,0:59:00.00,Default,,0,0,0,,{{\\i1}}{line}"
        for index, line in enumerate(lines)
    )
    return f"[Script Info]\nScriptType: v4.00+\n\n[Events]\nFormat: {fields}\n" + "\n".join(events)


def write_all_formats(directory, paragraphs, code_page):
    """Write `paragraphs` to `directory` in every format, and return the paths by file name.

    The first file is clean plain text. windows.txt is encoded in `code_page`.
    """
    clean_text, lines = "\n\n".join(paragraphs), _wrap_lines(paragraphs)
    texts = {
        "clean.txt": clean_text,
        "wrapped.txt": f"{RUNNING_HEADER}\n" + "\n".join(_wrap_with_hyphenation(paragraphs)),
        "pages.txt": "\n\n".join(
            f"{page[0]}\n\n" + "\n".join(page[1:-1]) + f"\n\n{page[-1]}"
            for page in _paginate_paragraphs(paragraphs)
        ),
        "labels.txt": "\n".join(
            f"MARA [0{index % 10}:12]: {paragraph} (LAUGHS) [applause]"
            for index, paragraph in enumerate(paragraphs)
        ),
        "stamped.txt": "\n".join(
            f"{index // 60}:{index % 60:02}\n{line}" for index, line in enumerate(lines)
        ),
        "page.md": f"---\ntitle: x\n---\n# {RUNNING_HEADER}\n\n"
        + "\n\n".join(f"**{paragraph.replace(' ', '** ', 1)}[^1]" for paragraph in paragraphs),
        "page.html": _format_html(paragraphs),
        "cues.srt": _format_cues(lines, ",", "<i>{}</i>"),
        "cues.vtt": "WEBVTT\n\nNOTE a remark\n\n" + _format_cues(list(map(escape, lines)), "."),
        "rolling.vtt": _format_rolling_captions(lines),
        "cues.ass": _format_ass(lines),
    }
    directory.mkdir(parents=True, exist_ok=True)
    for file_name, text in texts.items():
        (directory / file_name).write_text(text, "utf-8")
    for file_name, encoding in ("utf16.txt", "utf-16"), ("windows.txt", code_page):
        (directory / file_name).write_text(clean_text, encoding, newline="\r\n")
    writers = {"book.epub": _write_epub, "talk.docx": _write_docx, "book.pdf": _write_pdf}
    for file_name, write_file in writers.items():
        write_file(directory / file_name, paragraphs)
    return {
        file_name: directory / file_name
        for file_name in (*texts, "utf16.txt", "windows.txt", *writers)
    }
