"""What the program tells its user along the way. The commands show it on standard error."""

import logging
import os

log = logging.getLogger("synthgen.trainer")
log.addFilter(lambda _: os.environ.get("RANK", "0") == "0")  # under torchrun, one process speaks for all
