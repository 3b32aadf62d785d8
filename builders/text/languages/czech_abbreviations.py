"""Spoken forms of Czech symbols, units, abbreviations and letters."""

from builders.text.languages.czech_numbers import inflect_adjective
from builders.text.words import Alternatives, deduplicate_forms

# By declension paradigm: the ending of the lemma, then the other endings.
_DECLENSION_ENDINGS = {
    "hrad": ",u,em,y,ů,ům,ech,ě",
    "pán": ",a,ovi,u,em,e,i,ů",
    "stroj": "ec,ce,ci,cem,ců,cům,cích",
    "článek": "ek,ku,kem,ky,ků,kům,cích",
    "žena": "a,,y,ě,u,ou,ám,ách,ami",
    "sbírka": "ky,ka,ce,ku,kou",
    "město": "o,a,,u,em,e,ě,ům,ech,y",
}


def _inflect_noun(stem: str, paradigm: str, *extra_forms: str) -> Alternatives:
    return deduplicate_forms(
        [*(stem + ending for ending in _DECLENSION_ENDINGS[paradigm].split(",")), *extra_forms]
    )


def _inflect_title(stem: str) -> Alternatives:
    """Return the masculine and feminine forms of the academic title `stem`."""
    return (*_inflect_noun(stem, "pán"), *_inflect_noun(stem, "sbírka"))


def _parse_form_table(table: str) -> dict[str, Alternatives]:
    entries = (entry.strip().split("=") for entry in table.split(";"))
    return {abbreviation: tuple(forms.split("|")) for abbreviation, forms in entries}


# The stem and paradigm of each unit that is a regular noun.
UNIT_NOUNS = {
    unit: (stem, paradigm)
    for paradigm, table in {
        "hrad": "km=kilometr; m=metr; cm=centimetr; mm=milimetr; kg=kilogram; g=gram; l=litr; "
        "ha=hektar; kW=kilowatt; MW=megawatt; GW=gigawatt; mil=milion; $=dolar; USD=dolar",
        "žena": "Kč=korun; CZK=korun; kWh=kilowatthodin; mld=miliard; t=tun; h=hodin; hod=hodin; "
        "min=minut; MWh=megawatthodin; GWh=gigawatthodin; TWh=terawatthodin",
        "město": "%=procent; €=eur; EUR=eur",
    }.items()
    for unit, (stem,) in _parse_form_table(table).items()
}


def _inflect_units(units: str) -> dict[str, Alternatives]:
    return {unit: _inflect_noun(*UNIT_NOUNS[unit]) for unit in units.split()}


_KORUNA_FORMS = ("korun", *_inflect_noun("korun", "žena"), "korun českých", "koruny české")
_CZECH_REPUBLIC_FORMS = (
    "České republiky",
    "Česká republika",
    "České republice",
    "Českou republiku",
)

SYMBOLS: dict[str, Alternatives] = {
    "§": _inflect_noun("paragraf", "hrad"),
    "%": deduplicate_forms(
        ["procent", *_inflect_noun("procent", "město"), *inflect_adjective("procentní")]
    ),
    "€": deduplicate_forms(["eur", *_inflect_noun("eur", "město")]),
    "$": deduplicate_forms(["dolarů", *_inflect_noun("dolar", "hrad")]),
    "°": ("stupňů", "stupeň", "stupně", "stupni", "stupních"),
    "£": ("liber", "libra", "libry", "libru"),
    "-": ("", "až", "pomlčka"),
    "–": ("až", ""),
    "/": ("lomeno", "", "lomítko"),
} | _parse_form_table(
    "‰=promile; &=a|and|et; +=plus; −=minus; ×=krát; @=zavináč; ±=plus minus; <=méně než|pod;"
    ">=více než|víc než|nad; ~=přibližně|asi|zhruba; ≈=přibližně|asi|zhruba"
)
SYMBOLS["="] = ("rovná se", "je")
ADDRESS_SYMBOLS = _parse_form_table(
    ".=tečka|; @=zavináč; /=lomeno|lomítko; :=dvojtečka; -=pomlčka|spojovník|; _=podtržítko;"
    "#=hashtag|křížek; #1=číslo; www=vé vé vé; cz=cé zet; sk=es ká; eu=é ú|eu; pdf=pé dé ef;"
    "http=há té té pé; https=há té té pé es"
)

# Expanded with or without a following period.
UNITS: dict[str, Alternatives] = {
    "Kč": deduplicate_forms(_KORUNA_FORMS),
    "CZK": deduplicate_forms(_KORUNA_FORMS),
    "EUR": SYMBOLS["€"],
    "USD": SYMBOLS["$"],
    **_inflect_units("km cm mm kW MW GW kWh MWh GWh TWh mld"),
    "kg": _inflect_noun("kilogram", "hrad", "kilo", "kil"),
    "cca": ("cirka", "cé cé á"),
}
UNITS_AFTER_NUMBER: dict[str, Alternatives] = {
    **_inflect_units("m g l t h ha mil"),
    "hod": deduplicate_forms(["hodin", *_inflect_noun("hodin", "žena")]),
    "min": deduplicate_forms(["minut", *_inflect_noun("minut", "žena")]),
    "tis": ("tisíc", "tisíce", "tisíci", "tisíců", "tisících"),
    "x": ("krát",),
}
# Expanded only before a period.
ABBREVIATIONS: dict[str, Alternatives] = {
    "č": _inflect_noun("čísl", "město", "čísel"),
    "sb": _inflect_noun("Sbír", "sbírka", "Sbírky zákonů", "es bé"),
    "odst": _inflect_noun("odstav", "stroj"),
    "písm": _inflect_noun("písmen", "město"),
    "čl": _inflect_noun("člán", "článek"),
    "str": _inflect_noun("stran", "žena"),
    "zák": _inflect_noun("zákon", "hrad", "zákona"),
    "kap": _inflect_noun("kapitol", "žena", "kapitole"),
    "tzv": (*inflect_adjective("takzvaný"), "takzvaně"),
    "sv": tuple(inflect_adjective("svatý")),
    "ing": _inflect_title("inženýr"),
    "mgr": _inflect_noun(
        "magistr", "pán", "magistra", "magistry", "magistře", "magistrou", "magistru"
    ),
    "bc": _inflect_noun("bakalář", "pán"),
    "prof": _inflect_title("profesor"),
    "doc": _inflect_title("docent"),
    "p": ("pan", "pana", "panu", "panem", "pane", "paní"),
    **dict.fromkeys(
        ("dr", "judr", "mudr", "phdr", "rndr", "mvdr", "paeddr"), _inflect_title("doktor")
    ),
} | _parse_form_table(
    "tj=to jest|to je; tzn=to znamená; např=například; resp=respektive; popř=popřípadě;"
    "příp=případně; atd=a tak dále|a tak dál; apod=a podobně; atp=a tak podobně; mj=mimo jiné;"
    "aj=a jiné|a jiných; event=eventuálně; zejm=zejména; vč=včetně; max=maximálně; r=roku|roce|rok;"
    "spol=společnost|spol; s.r.o=es er ó|s ručením omezeným; a.s=á es|akciová společnost;"
    "ph.d=pé há dé; csc=cé es cé|kandidát věd; č.j=číslo jednací|čísla jednacího|číslem jednacím"
)
# Spoken as letter names or expanded.
ACRONYMS: dict[str, Alternatives] = {
    "ČR": (*_CZECH_REPUBLIC_FORMS, "Českou republikou"),
    "EU": ("Evropské unie", "Evropská unie", "Evropské unii", "Evropskou unii", "Evropskou unií"),
    "PS": ("Poslanecké sněmovny", "Poslanecká sněmovna", "Poslanecké sněmovně"),
}
LETTER_NAMES: dict[str, Alternatives] = _parse_form_table(
    "a=á; b=bé; c=cé; č=čé; d=dé; e=é; f=ef; g=gé; h=há; i=í; j=jé; k=ká; l=el; m=em; n=en; o=ó;"
    "p=pé; q=kvé; r=er; ř=eř; s=es; š=eš; t=té; u=ú; ú=ú; v=vé; w=dvojité vé|vé; x=iks;"
    "y=ypsilon; z=zet; ž=žet"
)
