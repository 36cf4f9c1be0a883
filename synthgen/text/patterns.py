"""Text as forms have it: names, addresses, dates, amounts, phone numbers and codes."""

import datetime
from collections.abc import Callable

from faker import Faker

from synthgen.errors import UserError
from synthgen.text.cleaning import normalise

FIRST_DAY, LAST_DAY = datetime.date(1850, 1, 1).toordinal(), datetime.date(2040, 1, 1).toordinal()
_PROVIDERS = ("address", "bank", "company", "currency", "date_time", "person", "phone_number")


class Patterns:
    def __init__(self, locale: str) -> None:
        try:
            self._faker = Faker(
                locale, [f"faker.providers.{name}" for name in _PROVIDERS], use_weighting=False
            )
        except AttributeError:
            raise UserError(f"Faker has no locale {locale!r}. Give one like en_GB or fr_FR.") from None
        self._month_first = locale == "en_US"
        fake = self._faker
        self._kinds: list[Callable[[], str]] = [
            fake.name,
            fake.street_address,
            lambda: fake.address().replace("\n", ", "),
            lambda: f"{fake.postcode()} {fake.city()}",
            lambda: f"{fake.name()}, {self._date()}",
            self._date,
            fake.pricetag,
            fake.phone_number,
            self._code,
        ]

    def make(self, key: int) -> str:
        self._faker.seed_instance(key)
        return normalise(self._faker.random.choice(self._kinds)())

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

    def _code(self) -> str:
        shape = self._faker.random.choice(
            ("??-####", "???###", "####/??/##", "#### #### ####", "?#####-#", "##?-???")
        )
        return self._faker.bothify(shape).upper()
