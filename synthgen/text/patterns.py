"""Text as forms have it: names, addresses, dates, amounts, phone numbers and codes."""

import datetime
from collections.abc import Callable, Sequence

from faker import Faker

from synthgen.core.errors import UserError
from synthgen.text.cleaning import normalise

FIRST_DAY, LAST_DAY = datetime.date(1850, 1, 1).toordinal(), datetime.date(2040, 1, 1).toordinal()
_PROVIDERS = ("address", "bank", "company", "currency", "date_time", "person", "phone_number")
_USUAL_KINDS = ("name", "street", "address", "town", "signature", "date", "price", "phone", "code")
_POSTSCRIPTS = ("P.S.", "PS:", "P.S.:", "N.B.")
# Openings and the headings of a subject, by language. `{}` is a person's name.
_PHRASES = {
    "en": ("Dear {},|Dear Sir or Madam,|Dear Sir,|Dear Madam,|Hello {},", "Subject:|Re:|Regarding:"),
    "fr": ("Madame, Monsieur,|Monsieur,|Madame,|Bonjour {},", "Objet :|Concerne :"),
    "de": ("Sehr geehrte Damen und Herren,|Guten Tag {},|Hallo {},", "Betreff:|Betr.:"),
    "es": ("Estimados señores:|Muy señor mío:|Hola {}:", "Asunto:"),
    "it": ("Gentili signori,|Gentile {},|Buongiorno,", "Oggetto:"),
    "nl": ("Geachte heer, mevrouw,|Beste {},", "Betreft:|Onderwerp:"),
    "pt": ("Prezados senhores,|Olá {},", "Assunto:"),
}


class Patterns:
    def __init__(self, locale: str, kinds: Sequence[str] = ()) -> None:
        try:
            self._faker = Faker(
                locale, [f"faker.providers.{name}" for name in _PROVIDERS], use_weighting=False
            )
        except AttributeError:
            raise UserError(f"Faker has no locale {locale!r}. Give one like en_GB or fr_FR.") from None
        self._month_first = locale == "en_US"
        fake = self._faker
        openings, subjects = (each.split("|") for each in _PHRASES.get(locale[:2], ("{},", "")))
        self.phrases = "".join([*openings, *subjects, *_POSTSCRIPTS]).replace("{}", "")
        self._letter_parts: dict[str, Callable[[], str]] = {
            "name": fake.name,
            "company": fake.company,
            "street": fake.street_address,
            "town": lambda: f"{fake.postcode()} {fake.city()}",
            "phone": fake.phone_number,
            "date": lambda: f"{fake.city()}, " * fake.random.randrange(2) + self._date(),
            "opening": lambda: fake.random.choice(openings).format(fake.first_name()),
            "subject": lambda: fake.random.choice(subjects),
            "postscript": lambda: fake.random.choice(_POSTSCRIPTS),
        }
        self._makers: dict[str, Callable[[], str]] = {
            "name": fake.name,
            "street": fake.street_address,
            "address": lambda: fake.address().replace("\n", ", "),
            "town": self._letter_parts["town"],
            "signature": lambda: f"{fake.name()}, {self._date()}",
            "date": self._date,
            "price": fake.pricetag,
            "phone": fake.phone_number,
            "code": self._code,
            "amount": self._amount,
            "number": lambda: fake.numerify("#" * fake.random.randint(1, 9)),
        }
        self._kinds = kinds or _USUAL_KINDS

    def make(self, key: int) -> tuple[str, str]:
        """A text and its kind."""
        self._faker.seed_instance(key)
        kind = self._faker.random.choice(self._kinds)
        return normalise(self._makers[kind]()), kind

    def of_kind(self, kind: str, key: int) -> str:
        self._faker.seed_instance(key)
        return normalise(self._makers[kind]())

    def letter_part(self, part: str, key: int) -> str:
        self._faker.seed_instance(key)
        return normalise(self._letter_parts[part]())

    def _date(self) -> str:
        # Faker's own dates depend on today's date, and would make a set impossible to rebuild.
        random = self._faker.random
        date = datetime.date.fromordinal(random.randrange(FIRST_DAY, LAST_DAY))
        first, second = (date.month, date.day) if self._month_first else (date.day, date.month)
        mark, year = random.choice("/.-"), random.choice((str(date.year), str(date.year)[2:]))
        day, month = min(date.day, 28), self._faker.month_name()
        named = f"{month} {day}, {date.year}" if self._month_first else f"{day} {month} {date.year}"
        numeric = f"{first}{mark}{second}{mark}{year}", f"{first:02d}{mark}{second:02d}{mark}{year}"
        return str(random.choice((*numeric, named, date.isoformat())))

    def _amount(self) -> str:
        """As on a cheque, where fillers keep anyone from adding digits."""
        random = self._faker.random
        value = round(int(10 ** random.uniform(1.5, 6.3)), -random.choice((0, 0, 0, 1, 2, 3))) or 10
        groups, point = random.choice((".,", ".,", ",.", " ,", ("", ","), ("", ".")))
        cents = point + random.choice(("00", "50", "-", "=", f"{random.randrange(100):02d}"))
        ending = random.choice(("", "", "", cents, cents, ".", "-", ".-", "=", "/-", "#"))
        opening = random.choice(("",) * 12 + ("#", "=", "$", "-"))
        return f"{opening}{f'{value:,}'.replace(',', groups)}{ending}"

    def _code(self) -> str:
        shape = self._faker.random.choice(
            ("??-####", "???###", "####/??/##", "#### #### ####", "?#####-#", "##?-???")
        )
        return self._faker.bothify(shape).upper()
