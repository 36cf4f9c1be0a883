"""What both programs' commands share: how they show notices and errors, and how they group options."""

import errno
import functools
import logging
from collections.abc import Callable
from typing import Any

import click

from synthgen.core.errors import UserError

Command = Callable[..., None]


def with_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


class CommandGroup(click.Group):
    """Shows notices on standard error, and expected failures as one line without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        notices = logging.StreamHandler()
        logger = logging.getLogger("synthgen")
        logger.setLevel(logging.INFO)
        logger.addHandler(notices)
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from None
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(_explain(error)) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command again to continue.", err=True)
            raise click.exceptions.Exit(130) from None
        finally:
            logger.removeHandler(notices)


def _explain(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"The disk is full ({error.strerror}). Free some space and run the same command to continue."
    cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return f"{cause}. Check the path and its permissions."
