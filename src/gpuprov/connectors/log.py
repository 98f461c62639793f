"""pyinfra's log, without importing pyinfra."""

import logging

logger = logging.getLogger("pyinfra")
