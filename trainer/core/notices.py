"""What the program tells its user along the way. The commands show it on standard error."""

import logging
import os


def leads() -> bool:
    """Under torchrun, one process speaks for all."""
    return os.environ.get("RANK", "0") == "0"


log = logging.getLogger("synthgen.trainer")
log.addFilter(lambda _: leads())
