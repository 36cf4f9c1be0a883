"""The switch that rules out the network."""

import os

from synthgen.core.errors import UserError


def is_offline(flag: bool = False) -> bool:
    return flag or os.environ.get("SYNTHGEN_OFFLINE", "").lower() not in ("", "0", "false", "no")


def require_network(flag: bool) -> None:
    if is_offline(flag):
        raise UserError("Fetching needs the network. Leave out --offline and unset SYNTHGEN_OFFLINE.")
