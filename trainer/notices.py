"""What the program tells its user along the way. The commands show it on standard error."""

import logging

log = logging.getLogger("synthgen.trainer")
