"""What both programs' commands share: how they show notices and errors, and how they group options."""

import errno
import functools
import io
import logging
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import click

from synthgen.core.errors import UserError

Command = Callable[..., None]


def with_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


class _StrictCommand(click.Command):
    """Refuses a second value for an option that takes one. click would keep the last, in silence."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items() if not ctx.resilient_parsing else ():
            if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                ctx.fail(f"{option.opts[0]} was given more than once, but takes one value. Give it once.")
        return super().parse_args(ctx, args)


class _StrictGroup(click.Group):
    command_class = _StrictCommand


class CommandGroup(_StrictGroup):
    """Shows notices on standard error, and expected failures as one line without a traceback."""

    group_class = _StrictGroup

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Windows gives files and pipes a code page, which would lose most of the world's letters.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)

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
